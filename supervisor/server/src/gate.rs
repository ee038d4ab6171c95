//! The one way in to both HTTP servers: loopback only, and every request checked before its route
//! is looked for.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_LENGTH, HOST, ORIGIN};
use axum::http::header::{X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::json;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::time::{Duration, timeout};

const MAX_BODY: usize = 2 << 20;
const TO_SEND_A_BODY: Duration = Duration::from_secs(30);

pub struct Gate {
    listener: TcpListener,
    pub address: SocketAddr,
    pub key: String,
}

struct Keys {
    key: String,
    page_query: String,
}

/// An answer other than success.
pub(crate) struct Refusal(pub(crate) StatusCode, pub(crate) String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, axum::Json(json!({"error": self.1}))).into_response()
    }
}

impl Gate {
    /// Port 0 is any free one. Without a key, one is made up.
    pub async fn open(port: u16, key: Option<String>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let mut random = [0; 24];
        getrandom::fill(&mut random).map_err(|why| io::Error::other(why.to_string()))?;
        let key = key.unwrap_or_else(|| URL_SAFE_NO_PAD.encode(random));
        Ok(Self { address: listener.local_addr()?, listener, key })
    }

    /// What lets a browser in, to the pages alone. It is not the key, because a URL ends up in a
    /// history, and not a cookie, because those go to every port of a host.
    pub fn page_query(&self) -> String {
        format!("view={}", URL_SAFE_NO_PAD.encode(Sha256::digest(format!("view {}", self.key))))
    }

    pub(crate) async fn serve(self, routes: Router) -> io::Result<()> {
        let keys = Arc::new(Keys { page_query: self.page_query(), key: self.key });
        let nowhere = async || Refusal(StatusCode::NOT_FOUND, "there is no such route".into());
        let not_so = async || Refusal(StatusCode::METHOD_NOT_ALLOWED, "use another method".into());
        let routes = routes.fallback(nowhere).method_not_allowed_fallback(not_so);
        let guarded = routes.layer(from_fn_with_state(keys, guard));
        axum::serve(self.listener.tap_io(|stream| drop(stream.set_nodelay(true))), guarded).await
    }
}

async fn guard(
    State(keys): State<Arc<Keys>>,
    request: Request,
    next: Next,
) -> Result<impl IntoResponse, Refusal> {
    if !is_local(request.headers()) {
        let why = "the Host must be localhost or 127.0.0.1, and an Origin must be this server";
        return Err(Refusal(StatusCode::FORBIDDEN, why.into()));
    }
    if !keys.let_in(&request) {
        let why = "send the server's key in `x-api-key`, or as a bearer token";
        return Err(Refusal(StatusCode::UNAUTHORIZED, why.into()));
    }
    let response = next.run(bounded(request).await?).await;
    let care = [
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (X_FRAME_OPTIONS, "DENY"),
    ];
    Ok((care, response))
}

/// A web page can point a name of its own at 127.0.0.1, but its requests then carry that name.
/// The port is not checked, so that the server can be reached through a tunnel.
fn is_local(headers: &HeaderMap) -> bool {
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    host.is_some_and(|host| {
        ["localhost", "127.0.0.1"].contains(&host.host().to_lowercase().as_str())
            && headers.get_all(ORIGIN).iter().all(|origin| *origin == format!("http://{host}"))
    })
}

impl Keys {
    fn let_in(&self, request: &Request) -> bool {
        let header = |name: &str| request.headers().get(name)?.to_str().ok();
        let bearer = header(AUTHORIZATION.as_str())
            .and_then(|value| value.split_once(' '))
            .and_then(|(scheme, key)| scheme.eq_ignore_ascii_case("bearer").then_some(key));
        let path = request.uri().path();
        let for_a_page =
            request.method() == Method::GET && (path == "/" || path.starts_with("/runs/"));
        is(header("x-api-key"), &self.key)
            || is(bearer, &self.key)
            || for_a_page && is(request.uri().query(), &self.page_query)
    }
}

fn is(given: Option<&str>, secret: &str) -> bool {
    given.is_some_and(|given| given.as_bytes().ct_eq(secret.as_bytes()).into())
}

async fn bounded(request: Request) -> Result<Request, Refusal> {
    let too_large = || {
        Refusal(StatusCode::PAYLOAD_TOO_LARGE, format!("a body can have {} MiB", MAX_BODY >> 20))
    };
    let (head, body) = request.into_parts();
    let declared = head.headers.get(CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse().ok());
    if declared > Some(MAX_BODY) {
        return Err(too_large());
    }
    let body = timeout(TO_SEND_A_BODY, to_bytes(body, MAX_BODY)).await;
    let body = body.map_err(|_| Refusal(StatusCode::REQUEST_TIMEOUT, "the body stalled".into()))?;
    Ok(Request::from_parts(head, Body::from(body.map_err(|_| too_large())?)))
}
