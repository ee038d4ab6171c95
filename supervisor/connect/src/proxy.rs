//! An HTTP proxy that reaches only what the user allowed, and explains the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use ganger_protocol::event::Denied;
use http_body_util::{Either, Empty, Full};
use hyper::body::{Body, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode, Uri};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, copy_bidirectional_with_sizes};
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, mpsc};

use crate::allowed::Allowed;
use crate::dial::{DialError, Dialer, Peer, Resolver, Ruling, system_resolver, within};
use crate::target::{Host, Target};

/// Each costs the supervisor two descriptors.
const MAX_CONNECTIONS: usize = 512;
/// Distinct refusals that are reported. Later ones are still refused.
const MAX_REPORTS: usize = 100;
const TUNNEL_BUFFER: usize = 32 * 1024;
const UPSTREAM_ANSWER: Duration = Duration::from_secs(60);

/// The proxy of one sandbox. Clones share it.
#[derive(Clone)]
pub struct Proxy(Arc<Shared>);

struct Shared {
    dialer: Dialer,
    connections: Semaphore,
    reported: Mutex<BTreeSet<Denied>>,
    on_denied: Box<dyn Fn(Denied) + Send + Sync>,
}

type Answer = Response<Either<Incoming, Full<Bytes>>>;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

/// A CONNECT that was granted. It starts once the answer has been sent.
struct Tunnel {
    inside: OnUpgrade,
    outside: Box<dyn Stream>,
}

impl Proxy {
    /// `env` is the user's environment, which may name a proxy of their own to go through.
    /// `on_denied` hears of each refused target once.
    pub fn new(
        allowed: Allowed,
        env: &BTreeMap<String, String>,
        on_denied: impl Fn(Denied) + Send + Sync + 'static,
    ) -> Self {
        Self::with_resolver(allowed, env, on_denied, system_resolver)
    }

    fn with_resolver(
        allowed: Allowed,
        env: &BTreeMap<String, String>,
        on_denied: impl Fn(Denied) + Send + Sync + 'static,
        resolver: Resolver,
    ) -> Self {
        Self(Arc::new(Shared {
            dialer: Dialer::new(allowed, env, resolver),
            connections: Semaphore::new(MAX_CONNECTIONS),
            reported: Mutex::default(),
            on_denied: Box::new(on_denied),
        }))
    }

    /// Before a target is refused, `appeal` is given the rule that would allow it, and may.
    pub fn appeal_to(&self, appeal: impl Fn(String) -> Ruling + Send + Sync + 'static) {
        self.0.dialer.appeal.get_or_init(|| Box::new(appeal));
    }

    /// Serves one connection from the sandbox to its end. Dropping the future closes it.
    pub async fn serve(&self, connection: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) {
        let Ok(_slot) = self.0.connections.try_acquire() else { return };
        let (granted, mut tunnels) = mpsc::channel(1);
        let service = service_fn(move |request| {
            let (proxy, granted) = (self.clone(), granted.clone());
            async move { Ok::<_, Infallible>(proxy.answer(request, granted).await) }
        });
        let served = hyper::server::conn::http1::Builder::new()
            .timer(TokioTimer::new())
            .half_close(true)
            .serve_connection(TokioIo::new(connection), service)
            .with_upgrades()
            .await;
        if let (Ok(()), Ok(Tunnel { inside, mut outside })) = (served, tunnels.try_recv())
            && let Ok(mut inside) = inside.await.map(TokioIo::new)
        {
            // However it ends, both sides see their connection close.
            let size = TUNNEL_BUFFER;
            let _ = copy_bidirectional_with_sizes(&mut inside, &mut outside, size, size).await;
        }
    }

    async fn answer(&self, request: Request<Incoming>, granted: mpsc::Sender<Tunnel>) -> Answer {
        let Some(target) = target_of(&request) else {
            return plain(
                StatusCode::BAD_REQUEST,
                "send CONNECT HOST:PORT, or a whole http:// URL",
            );
        };
        let answer = if request.method() == Method::CONNECT {
            self.open_tunnel(&target).await.map(|outside| {
                let _ = granted.try_send(Tunnel { inside: hyper::upgrade::on(request), outside });
                Response::new(Either::Right(Full::default()))
            })
        } else {
            self.relay(&target, request).await
        };
        answer.unwrap_or_else(|error| match error {
            DialError::Denied(denied) => self.refuse(denied),
            DialError::Io(error) => {
                plain(StatusCode::BAD_GATEWAY, &format!("could not reach {target}: {error}"))
            }
        })
    }

    async fn open_tunnel(&self, target: &Target) -> Result<Box<dyn Stream>, DialError> {
        let (stream, peer) = self.0.dialer.dial(target, "https").await?;
        let Peer::Upstream(login) = peer else { return Ok(Box::new(stream)) };
        let mut request = Request::connect(target.to_string())
            .header(header::HOST, target.to_string())
            .body(Empty::<Bytes>::new())
            .map_err(io::Error::other)?;
        request.headers_mut().extend(login.map(|login| (header::PROXY_AUTHORIZATION, login)));
        let answer = within(UPSTREAM_ANSWER, send(stream, request)).await?;
        if !answer.status().is_success() {
            return Err(io::Error::other(format!("your proxy answered {}", answer.status())).into());
        }
        Ok(Box::new(TokioIo::new(hyper::upgrade::on(answer).await.map_err(io::Error::other)?)))
    }

    /// Each request is judged and dialled alone, since one connection may ask for many hosts.
    async fn relay(
        &self,
        target: &Target,
        mut request: Request<Incoming>,
    ) -> Result<Answer, DialError> {
        let (stream, peer) = self.0.dialer.dial(target, "http").await?;
        let authority = target.to_string();
        let authority = authority.strip_suffix(":80").unwrap_or(&authority);
        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        let (uri, login) = match peer {
            Peer::Target => (path.parse::<Uri>(), None),
            Peer::Upstream(login) => (format!("http://{authority}{path}").parse(), login),
        };
        *request.uri_mut() = uri.map_err(io::Error::other)?;
        let headers = request.headers_mut();
        drop_hop_headers(headers);
        // The worker's own Host could name another site on the same server.
        headers.insert(header::HOST, HeaderValue::from_str(authority).map_err(io::Error::other)?);
        headers.extend(login.map(|login| (header::PROXY_AUTHORIZATION, login)));
        let mut answer = send(stream, request).await?;
        drop_hop_headers(answer.headers_mut());
        Ok(answer.map(Either::Left))
    }

    fn refuse(&self, denied: Denied) -> Answer {
        let mut text = format!("the sandbox does not allow {}. Do not try again.", denied.target);
        if let Some(flag) = &denied.allow {
            text += &format!(" The user can allow it with {flag}");
        }
        let mut reported = self.0.reported.lock();
        if reported.len() < MAX_REPORTS && reported.insert(denied.clone()) {
            (self.0.on_denied)(denied);
        }
        plain(StatusCode::FORBIDDEN, &text)
    }
}

fn target_of(request: &Request<Incoming>) -> Option<Target> {
    let uri = request.uri();
    let port = match (request.method(), uri.scheme_str()) {
        (&Method::CONNECT, _) => uri.port_u16()?,
        (_, Some("http")) => uri.port_u16().unwrap_or(80),
        _ => return None,
    };
    Some(Target { host: Host::parse(uri.host()?)?, port })
}

async fn send<B>(stream: TcpStream, request: Request<B>) -> io::Result<Response<Incoming>>
where
    B: Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Send + 'static,
{
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream))
        .await
        .map_err(io::Error::other)?;
    // It ends when the answer's body has been read or dropped.
    tokio::spawn(connection.with_upgrades());
    sender.send_request(request).await.map_err(io::Error::other)
}

/// Removes the headers that are about one connection and not about the message.
fn drop_hop_headers(headers: &mut HeaderMap) {
    const ALWAYS: &str = "connection,keep-alive,proxy-authorization,proxy-connection,te,upgrade";
    let named = headers.get_all(header::CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let lists: Vec<_> = named.chain([ALWAYS]).map(str::to_owned).collect();
    for name in lists.iter().flat_map(|list| list.split(',')) {
        headers.remove(name.trim());
    }
}

/// The text is in the status line too, which is all that most programs show of a failed CONNECT.
fn plain(status: StatusCode, text: &str) -> Answer {
    let mut answer = Response::new(Either::Right(format!("ganger: {text}\n").into()));
    *answer.status_mut() = status;
    answer.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    if let Ok(reason) = hyper::ext::ReasonPhrase::try_from(format!("ganger: {text}")) {
        answer.extensions_mut().insert(reason);
    }
    answer
}

#[cfg(test)]
mod tests;
