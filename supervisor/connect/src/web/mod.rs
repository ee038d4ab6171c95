//! Requests that the supervisor makes for a worker, under the same rules as the worker's own.

mod page;
mod search;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io::Read;
use std::time::Duration;

use flate2::read::MultiGzDecoder;
use ganger_protocol::event::Denied;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, LOCATION};
use reqwest::{Client, Response, redirect};
use url::Url;

pub use self::page::Page;
pub use self::search::Engine;
use crate::allowed::Allowed;
use crate::dial::{DialError, Dialer, Resolver, Ruling, Way, system_resolver};
use crate::target::{Host, Target, is_public};

const MAX_REDIRECTS: usize = 8;
const MAX_BODY: usize = 10 << 20;
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Web {
    allowed: Allowed,
    dialer: Dialer,
}

#[derive(Debug, thiserror::Error)]
pub enum WebError {
    #[error("Denied: the user has not allowed {}. That is final, so go on without it.", .0.target)]
    Denied(Denied),
    #[error("{0}")]
    Failed(String),
}

impl Web {
    /// `env` supplies the usual proxy variables.
    pub fn new(allowed: Allowed, env: &BTreeMap<String, String>) -> Self {
        Self::resolving(allowed, env, system_resolver)
    }

    fn resolving(allowed: Allowed, env: &BTreeMap<String, String>, resolve: Resolver) -> Self {
        Self { dialer: Dialer::new(allowed.clone(), env, resolve), allowed }
    }

    /// Before a public host is refused, `appeal` is given the rule that would allow it, and may.
    pub fn appeal_to(&self, appeal: impl Fn(String) -> Ruling + Send + Sync + 'static) {
        self.dialer.appeal.get_or_init(|| Box::new(appeal));
    }

    /// Each redirect is judged like the first request.
    pub async fn fetch(&self, url: &str) -> Result<Page, WebError> {
        let mut url = Url::parse(url.trim()).map_err(|why| failed(format!("not a URL: {why}")))?;
        for _ in 0..=MAX_REDIRECTS {
            let response = self.get(&url, HeaderMap::new()).await?;
            let location = response.headers().get(LOCATION);
            let Some(next) = location.filter(|_| response.status().is_redirection()) else {
                return read(response).await;
            };
            url = url.join(&String::from_utf8_lossy(next.as_bytes())).map_err(failed)?;
        }
        Err(failed(format!("it redirects more than {MAX_REDIRECTS} times")))
    }

    async fn get(&self, url: &Url, headers: HeaderMap) -> Result<Response, WebError> {
        let target =
            target(url).ok_or_else(|| failed("only http and https URLs can be fetched"))?;
        let is_private = match target.host {
            Host::Local => true,
            Host::Address(address) => !is_public(address),
            Host::Name(_) => false,
        };
        // Nobody is asked about these, since a page can send a fetch anywhere.
        if is_private && !self.allowed.permits(&target) {
            return Err(WebError::Denied(target.denied()));
        }
        let way = self.dialer.way(&target, url.scheme()).await?;
        Ok(client(url, way)?.get(url.clone()).headers(headers).send().await?)
    }
}

fn target(url: &Url) -> Option<Target> {
    let host = Host::parse(url.host_str().filter(|_| matches!(url.scheme(), "http" | "https"))?)?;
    Some(Target { host, port: url.port_or_known_default()? })
}

/// A client that looks nothing up by itself and follows no redirect.
fn client(url: &Url, way: Way) -> reqwest::Result<Client> {
    #[expect(deprecated, reason = "the provider with post-quantum key exchange is slow to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = Client::builder()
        .user_agent(concat!("Mozilla/5.0 (compatible; ganger/", env!("CARGO_PKG_VERSION"), ")"))
        .redirect(redirect::Policy::none())
        .timeout(PATIENCE)
        .no_proxy();
    let builder = if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder };
    match way {
        Way::Direct(addresses) => {
            builder.resolve_to_addrs(url.host_str().unwrap_or_default(), &addresses).build()
        }
        Way::Upstream(upstream) => {
            let proxy = reqwest::Proxy::all(upstream.uri().to_string())?;
            let login = upstream.basic_auth().cloned().into_iter();
            builder.proxy(login.fold(proxy, reqwest::Proxy::custom_http_auth)).build()
        }
    }
}

async fn read(mut response: Response) -> Result<Page, WebError> {
    if !response.status().is_success() {
        return Err(failed(format!("the server answered {}", response.status())));
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        check_size(&body)?;
    }
    // Some servers compress without being asked.
    if response.headers().get(CONTENT_ENCODING).is_some_and(|coding| coding == "gzip") {
        body = gunzip(&body)?;
    }
    let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    Ok(Page { url: response.url().clone(), kind: kind.unwrap_or_default().to_lowercase(), body })
}

fn gunzip(packed: &[u8]) -> Result<Vec<u8>, WebError> {
    let mut body = Vec::new();
    MultiGzDecoder::new(packed).take(MAX_BODY as u64 + 1).read_to_end(&mut body).map_err(failed)?;
    check_size(&body).map(|()| body)
}

fn check_size(body: &[u8]) -> Result<(), WebError> {
    if body.len() > MAX_BODY {
        return Err(failed(format!("it is over the limit of {} MiB", MAX_BODY >> 20)));
    }
    Ok(())
}

fn failed(why: impl ToString) -> WebError {
    WebError::Failed(why.to_string())
}

impl From<DialError> for WebError {
    fn from(error: DialError) -> Self {
        match error {
            DialError::Denied(denied) => Self::Denied(denied),
            DialError::Io(error) => failed(error),
        }
    }
}

impl From<reqwest::Error> for WebError {
    fn from(error: reqwest::Error) -> Self {
        let causes =
            std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
        failed(causes.last().unwrap_or(&error))
    }
}
