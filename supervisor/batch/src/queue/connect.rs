//! Reaching a NATS server, with the logins that its own tools take.

use std::collections::BTreeMap;

use async_nats::{Client, ConnectOptions, ServerAddr};
use percent_encoding::percent_decode_str;

use crate::Error;

/// `urls` are those of one cluster, between commas.
pub(super) async fn connect(urls: &str, env: &BTreeMap<String, String>) -> Result<Client, Error> {
    // A URL may hold a password, so no message repeats one.
    let servers: Vec<ServerAddr> =
        urls.split(',').map(|url| url.trim().parse()).collect::<Result<_, _>>().map_err(|_| {
            Error::Queue("--queue takes a URL, like nats://HOST:4222 or tls://HOST:4222".into())
        })?;
    let place = format!("{}:{}", servers[0].host(), servers[0].port());
    let refusal = |cause: String| Error::Queue(format!("cannot connect to {place}: {cause}"));
    let options = options(&servers[0], env).await.map_err(refusal)?;
    options.connect(servers).await.map_err(|error| refusal(error.to_string()))
}

async fn options(
    server: &ServerAddr,
    env: &BTreeMap<String, String>,
) -> Result<ConnectOptions, String> {
    let variable = |name| env.get(name).filter(|value| !value.is_empty()).cloned();
    let decoded = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
    let mut options = ConnectOptions::new().name("ganger");
    let user = server.username().map(decoded).or_else(|| variable("NATS_USER"));
    let password = server.password().map(decoded).or_else(|| variable("NATS_PASSWORD"));
    options = match (user, password) {
        (Some(user), Some(password)) => options.user_and_password(user, password),
        (Some(token), None) => options.token(token),
        (None, Some(_)) => return Err("NATS_PASSWORD needs NATS_USER".into()),
        (None, None) => options,
    };
    if let Some(file) = variable("NATS_CREDS") {
        options = options.credentials_file(file).await.map_err(|e| format!("NATS_CREDS: {e}"))?;
    }
    if let Some(file) = variable("NATS_CA") {
        options = options.add_root_certificates(file.into()).require_tls(true);
    }
    match (variable("NATS_CERT"), variable("NATS_KEY")) {
        (Some(certificate), Some(key)) => {
            Ok(options.add_client_certificate(certificate.into(), key.into()).require_tls(true))
        }
        (None, None) => Ok(options),
        _ => Err("set both NATS_CERT and NATS_KEY, or neither".into()),
    }
}
