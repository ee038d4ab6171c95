//! One connection to a server, over either transport.

use std::sync::Arc;
use std::time::Duration;

use ganger_runtime::Runtime;
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, NotificationContext, RunningService};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::transport::{AuthClient, DynamicTransportError, StreamableHttpClientTransport};
use rmcp::{ClientHandler, Peer, RoleClient, ServiceExt};
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::config::{Endpoint, Transport};
use crate::process::Process;
use crate::{describe, login, root_cause};

const FAREWELL: Duration = Duration::from_secs(1);

pub(crate) struct Link {
    service: RunningService<RoleClient, Client>,
    process: Option<Process>,
}

/// Offers a server nothing: no sampling, no questions for the user, and no roots.
#[derive(Default)]
struct Client {
    tools_changed: Arc<Notify>,
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        let ganger = Implementation::new("ganger", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), ganger)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_changed.notify_one();
    }
}

impl Link {
    pub(crate) async fn open(
        runtime: &Runtime,
        name: &str,
        transport: &Transport,
    ) -> Result<Self, String> {
        match transport {
            Transport::Stdio(program) => {
                let (process, pipes) = Process::start(runtime, program).await?;
                match Client::default().serve(pipes).await {
                    Ok(service) => Ok(Self { service, process: Some(process) }),
                    Err(ClientInitializeError::JsonRpcError(error)) => Err(error.message.into()),
                    Err(error) => Err(process.end().await.unwrap_or_else(|| describe(&error))),
                }
            }
            Transport::Http(endpoint) => {
                Ok(Self { service: call_up(runtime, name, endpoint).await?, process: None })
            }
        }
    }

    pub(crate) fn peer(&self) -> &Peer<RoleClient> {
        self.service.peer()
    }

    pub(crate) async fn tools_changed(&self) {
        self.service.service().tools_changed.notified().await;
    }

    /// If the server's process ended by itself, says how.
    pub(crate) async fn close(self) -> Option<String> {
        timeout(FAREWELL, self.service.cancel()).await.ok();
        self.process?.end().await
    }
}

/// Without the URL, which may hold a key.
pub(crate) fn transport_fault(fault: &DynamicTransportError) -> String {
    match fault.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(error)) => root_cause(error),
        _ => describe(&*fault.error),
    }
}

async fn call_up(
    runtime: &Runtime,
    name: &str,
    endpoint: &Endpoint,
) -> Result<RunningService<RoleClient, Client>, String> {
    // It follows no redirect, which would carry the headers to a host that the user never named.
    let http = runtime.gateway().client(&endpoint.url).map_err(|it| it.to_string())?.clone();
    let config = StreamableHttpClientTransportConfig::with_uri(endpoint.url.as_str())
        .custom_headers(endpoint.headers.clone());
    let service = match login::recall(runtime, endpoint).await? {
        Some(manager) => {
            let http = AuthClient::new(http, manager);
            Client::default().serve(StreamableHttpClientTransport::with_client(http, config)).await
        }
        None => {
            Client::default().serve(StreamableHttpClientTransport::with_client(http, config)).await
        }
    };
    service.map_err(|error| match error {
        _ if error.is_authorization_required() => {
            format!("it wants a login: run `ganger mcp login {name}`")
        }
        ClientInitializeError::TransportError { error, .. } => transport_fault(&error),
        _ => describe(&error),
    })
}
