//! Where systems and toolchains keep their things. Relative paths are in the home folder.

#[rustfmt::skip]
pub(super) const SYSTEM: &[&str] = &[
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys", "/snap",
    "/nix/store", "/nix/var/nix/profiles", "/gnu/store", "/run/current-system",
    "/home/linuxbrew/.linuxbrew", "/var/lib/ca-certificates", "/var/cache/fontconfig",
];

pub(super) const DEVICES: &[&str] =
    &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

pub(super) const DEVICE_LINKS: &[(&str, &str)] = &[
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];

#[rustfmt::skip]
pub(super) const TOOLCHAINS: &[&str] = &[
    ".rustup", "sdk", "go/bin", ".sdkman", ".jdks", ".rbenv", ".rvm", ".ghcup", ".opam", ".elan",
    ".nvm", ".volta", ".fnm", ".bun/bin", ".bun/install/global", ".deno/bin",
    ".local/share/fnm", ".local/share/pnpm/global", ".cache/node/corepack", ".cache/ms-playwright",
    ".pyenv", ".local/lib", ".local/pipx", ".local/share/pipx", ".local/share/uv/python",
    ".local/share/uv/tools", ".local/share/pypoetry", ".cache/pypoetry/virtualenvs",
    "miniconda3", "anaconda3", "miniforge3", "micromamba", ".conda/envs",
    ".asdf", ".tool-versions", ".local/share/mise", ".nix-profile",
    ".config/git/ignore", ".config/git/attributes",
];

/// What the programs in a `bin` folder expect to find beside it. A conda environment brings its
/// own OpenSSL, whose public files are named one by one, since `ssl` may hold keys too.
pub(super) const BESIDE_BIN: &[&str] = &[
    "lib",
    "lib64",
    "libexec",
    "include",
    "share",
    "pyvenv.cfg",
    "ssl/openssl.cnf",
    "ssl/cacert.pem",
    "ssl/cert.pem",
];

pub(super) struct Cache {
    /// The variable that moves it.
    pub variable: Option<&'static str>,
    pub usual: &'static str,
    /// Its tool can use it without writing to it, as long as nothing has to be downloaded.
    pub works_read_only: bool,
}

pub(super) const CARGO: Cache =
    Cache { variable: Some("CARGO_HOME"), usual: ".cargo", works_read_only: true };

pub(super) const CACHES: &[Cache] = &[
    CARGO,
    Cache { variable: Some("GOMODCACHE"), usual: "go/pkg/mod", works_read_only: true },
    Cache { variable: Some("GOCACHE"), usual: ".cache/go-build", works_read_only: false },
    Cache { variable: None, usual: ".npm/_cacache", works_read_only: true },
    Cache { variable: Some("YARN_CACHE_FOLDER"), usual: ".cache/yarn", works_read_only: false },
    Cache { variable: None, usual: ".local/share/pnpm/store", works_read_only: false },
    Cache { variable: Some("PIP_CACHE_DIR"), usual: ".cache/pip", works_read_only: false },
    Cache { variable: Some("UV_CACHE_DIR"), usual: ".cache/uv", works_read_only: false },
    Cache { variable: None, usual: ".m2/repository", works_read_only: true },
    Cache { variable: None, usual: ".gradle/caches", works_read_only: false },
];

/// Settings that name a mirror, and sometimes the password for it.
pub(super) const SETTINGS: &[&str] =
    &[".npmrc", ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".config/go/env"];

/// Hidden even when a folder around them is allowed, unless they are named themselves.
#[rustfmt::skip]
pub(super) const CREDENTIALS: &[&str] = &[
    ".ssh", ".gnupg", ".netrc", ".git-credentials", ".config/git/credentials", ".config/gh",
    ".aws", ".azure", ".config/gcloud", ".kube", ".docker", ".pypirc", ".m2/settings.xml",
    ".gradle/gradle.properties", ".gem/credentials", ".local/share/keyrings", ".password-store",
    ".cache/huggingface/token", ".claude/.credentials.json", ".codex/auth.json",
    ".pi/agent/auth.json", ".local/share/opencode/auth.json",
];

/// Passed on as they are, along with `LC_*`.
#[rustfmt::skip]
pub(super) const PLAIN_VARIABLES: &[&str] = &[
    "PATH", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "TZ", "CI", "SOURCE_DATE_EPOCH",
    "TERM", "COLORTERM", "NO_COLOR",
    "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "EMAIL",
    "CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "LD_LIBRARY_PATH", "PKG_CONFIG_PATH",
    "RUSTUP_TOOLCHAIN", "RUSTFLAGS", "RUSTDOCFLAGS", "RUST_BACKTRACE", "CARGO_INCREMENTAL",
    "PYENV_VERSION", "PYTHONPATH", "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE",
    "CONDA_DEFAULT_ENV", "NODE_ENV", "NODE_PATH", "GOFLAGS", "GOTOOLCHAIN", "CGO_ENABLED",
];

/// Passed on, and what they name is made readable.
#[rustfmt::skip]
pub(super) const PATH_VARIABLES: &[&str] = &[
    "RUSTUP_HOME", "PYENV_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX", "NVM_DIR", "VOLTA_HOME", "GOROOT",
    "JAVA_HOME", "MAVEN_HOME", "SDKMAN_DIR", "ASDF_DATA_DIR", "RBENV_ROOT", "DOTNET_ROOT",
    "ANDROID_HOME", "TERMINFO", "LOCALE_ARCHIVE",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "NIX_SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "PIP_CERT", "CARGO_HTTP_CAINFO",
];
