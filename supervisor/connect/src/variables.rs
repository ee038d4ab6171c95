//! The variables by which programs in a sandbox find the proxy and the user's certificates.

use std::collections::BTreeMap;
use std::path::Path;

/// Points the usual programs at a proxy on this port of the loopback.
pub fn proxy_variables(port: u16) -> Vec<(String, String)> {
    let url = format!("http://127.0.0.1:{port}");
    // A worker's own servers, and forwarded ports, are reached directly.
    let direct = "localhost,127.0.0.1,::1,0.0.0.0";
    let java = ["http", "https"]
        .map(|scheme| format!("-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}"))
        .join(" ");
    // Maven's own HTTP client ignores Java's proxy unless it is asked to use it.
    let maven = format!("{java} -Daether.connector.http.useSystemProperties=true");
    let variables = [
        ("http_proxy", &*url),
        ("HTTP_PROXY", &url),
        ("https_proxy", &url),
        ("HTTPS_PROXY", &url),
        ("no_proxy", direct),
        ("NO_PROXY", direct),
        ("NODE_USE_ENV_PROXY", "1"),
        ("YARN_HTTP_PROXY", &url),
        ("YARN_HTTPS_PROXY", &url),
        ("MAVEN_OPTS", &maven),
        ("GRADLE_OPTS", &java),
    ];
    variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
}

/// The variables of `env` that name certificates to trust. A sandbox needs each variable, and to
/// read its path.
pub fn certificates(env: &BTreeMap<String, String>) -> impl Iterator<Item = (&str, &Path)> {
    const NAMES: [&str; 11] = [
        "SSL_CERT_FILE",
        "SSL_CERT_DIR",
        "CURL_CA_BUNDLE",
        "REQUESTS_CA_BUNDLE",
        "PIP_CERT",
        "NODE_EXTRA_CA_CERTS",
        "NPM_CONFIG_CAFILE",
        "npm_config_cafile",
        "CARGO_HTTP_CAINFO",
        "GIT_SSL_CAINFO",
        "DENO_CERT",
    ];
    let named = NAMES.into_iter().filter_map(|name| Some((name, Path::new(env.get(name)?))));
    named.filter(|(_, path)| path.is_absolute())
}
