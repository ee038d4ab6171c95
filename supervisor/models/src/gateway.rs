//! What all runs of a process share: connections, and a pace for each provider.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ganger_protocol::usage::Usage;
use parking_lot::Mutex;
use reqwest::{Client, NoProxy, Proxy, Url, redirect};
use serde_json::json;

use crate::call::{Call, Request, root_cause};
use crate::fault::{Fault, FaultKind};
use crate::pace::Pace;
use crate::{Budget, Model, Session, Terms};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const PROBE_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Gateway(Arc<Shared>);

struct Shared {
    http: Route,
    https: Route,
    no_proxy: String,
    paces: Mutex<HashMap<String, Arc<Pace>>>,
}

/// The way out for one URL scheme. Its client is made on first use.
struct Route {
    proxy: Option<String>,
    client: OnceLock<Result<Client, Fault>>,
}

impl Gateway {
    /// `env` supplies the usual proxy variables.
    pub fn new(env: &BTreeMap<String, String>) -> Self {
        let variable = |name: &str| {
            let spellings = [name.to_owned(), name.to_uppercase()];
            spellings.iter().filter_map(|name| env.get(name)).find(|v| !v.is_empty()).cloned()
        };
        let route = |name| Route {
            proxy: variable(name).or_else(|| variable("all_proxy")),
            client: OnceLock::new(),
        };
        Self(Arc::new(Shared {
            http: route("http_proxy"),
            https: route("https_proxy"),
            no_proxy: variable("no_proxy").unwrap_or_default() + ",localhost,127.0.0.0/8,::1",
            paces: Mutex::default(),
        }))
    }

    pub fn session(&self, terms: Terms) -> Session {
        Session::new(self.clone(), terms)
    }

    /// Checks the endpoint and the key without spending: it sends a request with no messages, which
    /// a provider finds fault with only once it has accepted the key.
    pub async fn probe(&self, model: &Model) -> Result<(), Fault> {
        let session = self.session(Terms {
            models: vec![model.clone()],
            budget: Budget::new(None, None, Usage::default(), None),
            max_turns: 1,
            retries: 0,
            idle_timeout: PROBE_TIMEOUT,
            wait_for_quota: None,
            listener: Arc::new(drop),
        });
        let json = json!({"model": model.id()}).to_string().into_bytes();
        match Call::open(&session, &Request::new(model, model.wire(), json)).await {
            Err(Fault { kind: FaultKind::Rejected, answer: Some((400 | 422, _)), .. }) => Ok(()),
            other => other.map(drop),
        }
    }

    pub(crate) fn pace(&self, model: &Model) -> Arc<Pace> {
        self.0.paces.lock().entry(model.address(model.wire())).or_default().clone()
    }

    /// A client that goes through the user's proxy, and follows no redirect.
    pub fn client(&self, url: &Url) -> Result<&Client, Fault> {
        let secure = url.scheme() == "https";
        let route = if secure { &self.0.https } else { &self.0.http };
        let made = route.client.get_or_init(|| {
            self.connect(route.proxy.as_deref(), secure).map_err(|error| {
                let cause = root_cause(&error);
                let fix = "check the proxy variables and the system's CA certificates";
                Fault::new(FaultKind::Rejected, format!("cannot be called: {cause}; {fix}"))
            })
        });
        made.as_ref().map_err(Fault::clone)
    }

    fn connect(&self, proxy: Option<&str>, secure: bool) -> reqwest::Result<Client> {
        // This fails only if a provider is installed already, which serves as well.
        #[expect(
            deprecated,
            reason = "the provider with post-quantum key exchange is slow to build"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = Client::builder()
            .user_agent(concat!("ganger/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            // A redirect would carry the key to a host that the user never named.
            .redirect(redirect::Policy::none())
            .no_proxy();
        if let Some(proxy) = proxy {
            builder =
                builder.proxy(Proxy::all(proxy)?.no_proxy(NoProxy::from_string(&self.0.no_proxy)));
        }
        if !secure && !proxy.is_some_and(|proxy| proxy.starts_with("https:")) {
            // Spares reading the system's roots.
            builder = builder.tls_certs_only([]);
        }
        builder.build()
    }
}
