//! From a target to an open connection: the rules, the lookup, and the user's own proxy.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::Pin;
use std::sync::OnceLock;
use std::time::Duration;

use ganger_protocol::event::Denied;
use hyper::Uri;
use hyper::header::HeaderValue;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;

use crate::allowed::Allowed;
use crate::target::{Host, Target, is_public};

const CONNECT: Duration = Duration::from_secs(10);
const LOOKUP: Duration = Duration::from_secs(30);
/// Behind a proxy there may be no name server to answer.
const LOOKUP_BEHIND_A_PROXY: Duration = Duration::from_secs(1);

pub(crate) type Lookup = Pin<Box<dyn Future<Output = io::Result<Vec<SocketAddr>>> + Send>>;
pub(crate) type Resolver = fn(String, u16) -> Lookup;

pub(crate) fn system_resolver(name: String, port: u16) -> Lookup {
    Box::pin(async move { Ok(lookup_host((name, port)).await?.collect()) })
}

pub type Ruling = Pin<Box<dyn Future<Output = bool> + Send>>;

pub(crate) struct Dialer {
    pub(crate) appeal: OnceLock<Box<dyn Fn(String) -> Ruling + Send + Sync>>,
    allowed: Allowed,
    upstream: Matcher,
    resolve: Resolver,
}

/// How a target that is allowed is reached.
pub(crate) enum Way {
    Direct(Vec<SocketAddr>),
    Upstream(Intercept),
}

pub(crate) enum Peer {
    Target,
    /// The user's own proxy, and the `Proxy-Authorization` that it wants.
    Upstream(Option<HeaderValue>),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum DialError {
    #[error("the sandbox does not allow {}", .0.target)]
    Denied(Denied),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Dialer {
    pub(crate) fn new(allowed: Allowed, env: &BTreeMap<String, String>, resolve: Resolver) -> Self {
        let variable = |name: &str| {
            let set = |name: &str| env.get(name).filter(|value| !value.is_empty());
            set(name).or_else(|| set(&name.to_uppercase())).cloned().unwrap_or_default()
        };
        let upstream = Matcher::builder()
            .all(variable("all_proxy"))
            .http(variable("http_proxy"))
            .https(variable("https_proxy"))
            .no(variable("no_proxy"))
            .build_lossy();
        Self { appeal: OnceLock::new(), allowed, upstream, resolve }
    }

    /// `scheme` picks between the user's proxies for `http` and for `https`.
    pub(crate) async fn dial(
        &self,
        target: &Target,
        scheme: &str,
    ) -> Result<(TcpStream, Peer), DialError> {
        let upstream = match self.way(target, scheme).await? {
            Way::Direct(addresses) => return Ok((connect(&addresses).await?, Peer::Target)),
            Way::Upstream(upstream) => upstream,
        };
        let stream = connect_upstream(upstream.uri())
            .await
            .map_err(|error| io::Error::other(format!("the proxy {}: {error}", upstream.uri())))?;
        Ok((stream, Peer::Upstream(upstream.basic_auth().cloned())))
    }

    pub(crate) async fn way(&self, target: &Target, scheme: &str) -> Result<Way, DialError> {
        // Before any lookup, since a name can itself carry data out.
        if !self.allowed.permits(target) && !self.wins_appeal(target).await {
            return Err(DialError::Denied(target.denied()));
        }
        let Some(upstream) = self.upstream_for(target, scheme) else {
            return self.addresses(target, LOOKUP).await.map(Way::Direct);
        };
        match self.addresses(target, LOOKUP_BEHIND_A_PROXY).await {
            Err(denied @ DialError::Denied(_)) => Err(denied),
            _ => Ok(Way::Upstream(upstream)),
        }
    }

    async fn wins_appeal(&self, target: &Target) -> bool {
        match self.appeal.get().zip(target.rule()) {
            Some((appeal, rule)) => appeal(rule).await,
            None => false,
        }
    }

    fn upstream_for(&self, target: &Target, scheme: &str) -> Option<Intercept> {
        let uri = format!("{scheme}://{target}").parse().ok()?;
        self.upstream.intercept(&uri).filter(|_| target.host != Host::Local)
    }

    /// These very addresses are dialled, so a second lookup cannot answer differently.
    async fn addresses(
        &self,
        target: &Target,
        patience: Duration,
    ) -> Result<Vec<SocketAddr>, DialError> {
        let name = match &target.host {
            Host::Local => return Ok(loopback(target.port).into()),
            Host::Address(address) => return Ok(vec![(*address, target.port).into()]),
            Host::Name(name) => name,
        };
        let found = within(patience, (self.resolve)(name.clone(), target.port)).await?;
        let (usable, private): (Vec<_>, Vec<_>) = found
            .into_iter()
            .partition(|&address| is_public(address.ip()) || self.allowed.permits(&address.into()));
        match private.first() {
            Some(&address) if usable.is_empty() => Err(DialError::Denied(Denied {
                target: format!("{target} (the private address {})", address.ip()),
                ..Target::from(address).denied()
            })),
            _ => Ok(usable),
        }
    }
}

async fn connect_upstream(proxy: &Uri) -> io::Result<TcpStream> {
    let (Some("http"), Some(host)) = (proxy.scheme_str(), proxy.host()) else {
        return Err(io::Error::other("only an http:// proxy can be used"));
    };
    let host = host.trim_matches(['[', ']']).to_owned();
    connect(&within(LOOKUP, system_resolver(host, proxy.port_u16().unwrap_or(80))).await?).await
}

pub(crate) fn loopback(port: u16) -> [SocketAddr; 2] {
    [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]
}

/// Tries each address in turn. The first error is the one that is reported.
pub(crate) async fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let mut first_error = None;
    for address in addresses {
        match within(CONNECT, TcpStream::connect(address)).await {
            Ok(stream) => return stream.set_nodelay(true).map(|()| stream),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    Err(first_error.unwrap_or_else(|| io::Error::other("the name has no address")))
}

pub(crate) async fn within<T>(
    patience: Duration,
    work: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    timeout(patience, work).await?
}
