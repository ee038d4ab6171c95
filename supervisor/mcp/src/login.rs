//! OAuth for remote servers: the login in a browser, and the tokens that it leaves.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use ganger_runtime::Runtime;
use ganger_sandbox::make_private_folder;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession,
    CredentialRefreshGuard, CredentialStore, StoredCredentials,
};
use tempfile::NamedTempFile;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use crate::config::{Endpoint, Transport};
use crate::{Server, describe, digest};

const PATIENCE: Duration = Duration::from_secs(600);
const MAX_REQUEST: u64 = 64 << 10;

/// Logs the user in. `show` is given the address for them to open.
pub async fn log_in(server: &Server, show: impl FnOnce(&str)) -> Result<(), String> {
    let endpoint = endpoint(server)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, endpoint.oauth.callback_port)).await;
    let listener = listener.map_err(|error| format!("cannot listen for the browser: {error}"))?;
    let origin = format!("http://{}", listener.local_addr().map_err(|it| describe(&it))?);
    let mut request =
        AuthorizationRequest::new(format!("{origin}/callback")).with_client_name("ganger");
    if let Some(id) = &endpoint.oauth.client_id {
        request = request.with_preregistered_client(id);
    }
    let mut manager = manager(&server.runtime, &endpoint).await?;
    let metadata = manager.resolve_metadata().await.map_err(|it| describe(&it))?.metadata;
    manager.set_metadata(metadata);
    let session = AuthorizationSession::new(manager, request).await;
    let session = session.map_err(|(_, error)| describe(&error))?;

    show(session.get_authorization_url());
    let called = timeout(PATIENCE, callback(&listener)).await;
    let (mut browser, target) = called.map_err(|_| "nobody logged in")?;
    let outcome = session.handle_callback_url(&(origin + &target)).await;
    let news = if outcome.is_ok() { "You are logged in." } else { "The login failed." };
    let page =
        format!("HTTP/1.0 200 OK\r\ncontent-type: text/plain\r\n\r\n{news} Go back to ganger.");
    browser.write_all(page.as_bytes()).await.ok();
    outcome.map(drop).map_err(|error| describe(&error))
}

/// Forgets the tokens.
pub async fn log_out(server: &Server) -> Result<(), String> {
    Tokens::of(&server.runtime, &endpoint(server)?).clear().await.map_err(|it| describe(&it))
}

/// What signs requests and renews tokens, if the user has logged in.
pub(crate) async fn recall(
    runtime: &Runtime,
    endpoint: &Endpoint,
) -> Result<Option<AuthorizationManager>, String> {
    if !Tokens::of(runtime, endpoint).0.exists() {
        return Ok(None);
    }
    let mut manager = manager(runtime, endpoint).await?;
    let known = manager.initialize_from_store().await.map_err(|error| describe(&error))?;
    Ok(known.then_some(manager))
}

fn endpoint(server: &Server) -> Result<Endpoint, String> {
    match server.config()?.transport {
        Transport::Http(endpoint) => Ok(endpoint),
        Transport::Stdio(_) => Err("only a server with a `url` has a login".into()),
    }
}

async fn manager(runtime: &Runtime, endpoint: &Endpoint) -> Result<AuthorizationManager, String> {
    // The manager makes clients of its own, which need the cryptography that this one installs.
    runtime.gateway().client(&endpoint.url).map_err(|fault| fault.to_string())?;
    let manager = AuthorizationManager::new(endpoint.url.clone()).await;
    let mut manager = manager.map_err(|error| describe(&error))?;
    manager.set_credential_store(Tokens::of(runtime, endpoint));
    Ok(manager)
}

/// Browsers also open connections that they never use, so all are heard at once.
async fn callback(listener: &TcpListener) -> (TcpStream, String) {
    let mut visitors = FuturesUnordered::new();
    loop {
        tokio::select! {
            Ok((visitor, _)) = listener.accept() => visitors.push(hear(visitor)),
            Some(heard) = visitors.next() => if let Some(call) = heard { return call },
            else => {}
        }
    }
}

async fn hear(mut visitor: TcpStream) -> Option<(TcpStream, String)> {
    let mut lines = BufReader::new((&mut visitor).take(MAX_REQUEST)).lines();
    let target = lines.next_line().await.ok()??.split(' ').nth(1)?.to_owned();
    while !lines.next_line().await.ok()??.is_empty() {}
    target.starts_with("/callback?").then_some((visitor, target))
}

/// A file in the state folder, which no sandbox can see. It is named after the URL, so a project
/// cannot come by a token by taking a server's name.
struct Tokens(PathBuf);

impl Tokens {
    fn of(runtime: &Runtime, endpoint: &Endpoint) -> Self {
        let name = format!("{}.json", digest(endpoint.url.as_str()));
        Self(runtime.host().state.join("mcp").join(name))
    }

    fn write(&self, credentials: &StoredCredentials) -> io::Result<()> {
        let folder = self.0.parent().unwrap_or(&self.0);
        make_private_folder(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        serde_json::to_writer(&mut file, credentials)?;
        file.persist(&self.0)?;
        Ok(())
    }

    fn fault(&self, error: impl std::fmt::Display) -> AuthError {
        AuthError::InternalError(format!("{}: {error}", self.0.display()))
    }
}

#[async_trait]
impl CredentialStore for Tokens {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(fs::read(&self.0).ok().and_then(|json| serde_json::from_slice(&json).ok()))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.write(&credentials).map_err(|error| self.fault(error))
    }

    async fn clear(&self) -> Result<(), AuthError> {
        match fs::remove_file(&self.0) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(self.fault(error)),
            _ => Ok(()),
        }
    }

    /// A refresh token may be good for one use, and several runs share it.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let path = self.0.with_extension("lock");
        let lock = move || File::create(path).and_then(|file| file.lock().map(|()| file));
        let locked = tokio::task::spawn_blocking(lock).await.map_err(|it| self.fault(it))?;
        Ok(Some(CredentialRefreshGuard::new(locked.map_err(|it| self.fault(it))?)))
    }
}
