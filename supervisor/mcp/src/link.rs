//! One connection to a server, over either transport.

use std::sync::Arc;
use std::time::Duration;

use ganger_runtime::Runtime;
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::ClientInitializeError::{self, ConnectionClosed, TransportError};
use rmcp::service::{NotificationContext, QuitReason, RunningService};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::transport::{AuthClient, DynamicTransportError, StreamableHttpClientTransport};
use rmcp::{ClientHandler, ClientLifecycleMode, ClientServiceExt, Peer, RoleClient};
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::config::{Endpoint, Program, Transport};
use crate::process::{ClosedBy, Process};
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

/// Why a connection was not made.
enum Failure {
    /// The server answered with an error.
    Refused(String),
    Other(String),
}

impl Link {
    /// Tries the older opening first: some servers answer any other with silence, or crash.
    pub(crate) async fn open(
        runtime: &Runtime,
        name: &str,
        transport: &Transport,
    ) -> Result<Self, String> {
        let open = |opening| async move {
            match transport {
                Transport::Stdio(program) => Self::spawn(runtime, program, opening).await,
                Transport::Http(endpoint) => Self::dial(runtime, name, endpoint, opening).await,
            }
        };
        let refusal = match open(ClientLifecycleMode::Initialize).await {
            Ok(link) => return Ok(link),
            Err(Failure::Other(why)) => return Err(why),
            Err(Failure::Refused(why)) => why,
        };
        let preferred_versions = vec![ProtocolVersion::NO_INITIALIZE];
        open(ClientLifecycleMode::Discover { preferred_versions }).await.map_err(|it| match it {
            Failure::Refused(_) => refusal,
            Failure::Other(why) => format!("{refusal}; {why}"),
        })
    }

    async fn spawn(
        runtime: &Runtime,
        program: &Program,
        opening: ClientLifecycleMode,
    ) -> Result<Self, Failure> {
        let (process, pipes) = Process::start(runtime, program).await.map_err(Failure::Other)?;
        let served = Client::default().serve_with_lifecycle(pipes, opening).await;
        let closed_by = match served {
            Err(ConnectionClosed(_) | TransportError { .. }) => ClosedBy::Server,
            _ => ClosedBy::Client,
        };
        match served.map_err(Failure::from) {
            Ok(service) => Ok(Self { service, process: Some(process) }),
            Err(Failure::Other(why)) => {
                Err(Failure::Other(process.end(closed_by).await.unwrap_or(why)))
            }
            Err(refused) => Err(refused),
        }
    }

    async fn dial(
        runtime: &Runtime,
        name: &str,
        endpoint: &Endpoint,
        opening: ClientLifecycleMode,
    ) -> Result<Self, Failure> {
        // It follows no redirect, which would carry the headers to a host that the user never named.
        let http = runtime.gateway().client(&endpoint.url).cloned();
        let http = http.map_err(|fault| Failure::Other(fault.to_string()))?;
        let config = StreamableHttpClientTransportConfig::with_uri(endpoint.url.as_str())
            .custom_headers(endpoint.headers.clone());
        let service = match login::recall(runtime, endpoint).await.map_err(Failure::Other)? {
            Some(manager) => {
                let signed = StreamableHttpClientTransport::with_client(
                    AuthClient::new(http, manager),
                    config,
                );
                Client::default().serve_with_lifecycle(signed, opening).await
            }
            None => {
                let plain = StreamableHttpClientTransport::with_client(http, config);
                Client::default().serve_with_lifecycle(plain, opening).await
            }
        };
        match service {
            Ok(service) => Ok(Self { service, process: None }),
            Err(error) if error.is_authorization_required() => {
                Err(Failure::Other(format!("it wants a login: run `ganger mcp login {name}`")))
            }
            Err(error) => Err(error.into()),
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
        let closed_by = match timeout(FAREWELL, self.service.cancel()).await {
            Ok(Ok(QuitReason::Closed)) => ClosedBy::Server,
            _ => ClosedBy::Client,
        };
        self.process?.end(closed_by).await
    }
}

impl From<ClientInitializeError> for Failure {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::JsonRpcError(error) => Self::Refused(error.message.into()),
            TransportError { error, .. } => Self::Other(transport_fault(&error)),
            _ => Self::Other(describe(&error)),
        }
    }
}

/// Without the URL, which may hold a key.
pub(crate) fn transport_fault(fault: &DynamicTransportError) -> String {
    match fault.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(error)) => root_cause(error),
        _ => describe(&*fault.error),
    }
}
