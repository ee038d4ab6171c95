//! The suites. Each was picked for doing much with files, processes or terminals.

pub(crate) struct Suite {
    pub name: &'static str,
    /// Makes the folder `package`, ready to test. `$SOURCE` is ganger's own checkout.
    pub fetch: &'static str,
    /// Runs before each test, untimed and outside the sandbox.
    pub reset: &'static str,
    pub test: &'static str,
    /// The part of an output line that is one test's result, if it is one.
    pub result: fn(&str) -> Option<&str>,
    pub rounds: usize,
}

pub(crate) const SUITES: &[Suite] = &[
    Suite {
        name: "tempfile",
        fetch: "cargo init -q --lib --vcs none --name fetcher fetcher
            (cd fetcher && cargo add -q tempfile@=3.20.0 && cargo vendor -q)
            mv fetcher/vendor/tempfile package
            cd package && cargo test -q --no-run",
        reset: "true",
        test: "cargo test --offline --no-fail-fast --tests",
        result: |line| (line.starts_with("test ") && line.contains(" ... ")).then_some(line),
        rounds: 3,
    },
    Suite {
        name: "click",
        fetch: "python3 -m pip download -q --no-deps --no-binary click click==8.1.8
            tar xf click-8.1.8.tar.gz --no-same-owner && mv click-8.1.8 package
            cd package && python3 -m venv .venv && .venv/bin/pip install -q -e . pytest==8.3.5",
        reset: "true",
        test: ".venv/bin/pytest -rA -q",
        result: |line| {
            let verdicts = ["PASSED ", "FAILED ", "ERROR ", "SKIPPED ", "XFAIL "];
            verdicts.iter().any(|verdict| line.starts_with(verdict)).then_some(line)
        },
        rounds: 3,
    },
    Suite {
        name: "resolve",
        fetch: "npm pack --silent resolve@1.22.10 && tar xf resolve-1.22.10.tgz --no-same-owner
            cd package && npm pkg delete devDependencies
            npm install --silent --ignore-scripts tape@5.9.0 array.prototype.map@1 copy-dir@1 \
                mkdirp@0.5 mv@2 object-keys@1 rimraf@2 semver@6 tmp@0.0.31",
        reset: "true",
        test: "npm run tests-only",
        // Descriptions hold absolute paths, so only the verdict and the number are compared.
        result: |line| {
            let number = line.strip_prefix("ok ").or(line.strip_prefix("not ok "))?;
            Some(&line[..line.len() - number.trim_start_matches(char::is_numeric).len()])
        },
        rounds: 3,
    },
    Suite {
        name: "ganger",
        fetch: r#"git clone -q "$SOURCE" package && cd package && cargo fetch -q"#,
        reset: "rm -rf target",
        test: "cargo build --offline 2>&1 && target/debug/ganger --version",
        result: |line| {
            let built = line.trim_start().strip_prefix("Compiling ");
            built.and_then(|name| name.split(" (").next()).or(line.strip_prefix("ganger "))
        },
        rounds: 1,
    },
];
