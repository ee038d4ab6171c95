//! Other coding agents and MCP servers, as copies of our own at pinned versions. One that the
//! machine came with is never run.

use std::env;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::machine::find_program;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Peer {
    /// The name of its folder.
    pub name: &'static str,
    pub program: &'static str,
    pub package: &'static str,
    pub version: &'static str,
}

impl Peer {
    /// pi before its package was renamed, whose events differ.
    pub const PI_0: Self = Self::new("pi0", "pi", "@mariozechner/pi-coding-agent", "0.73.1");
    /// It needs Node 22.
    pub const PI: Self = Self::new("pi1", "pi", "@earendil-works/pi-coding-agent", "1.11.0");
    pub const CODEX: Self = Self::new("codex", "codex", "@openai/codex", "0.177.4");
    pub const CLAUDE: Self = Self::new("claude", "claude", "@anthropic-ai/claude-code", "2.1.358");
    pub const OPENCODE: Self = Self::new("opencode", "opencode", "opencode-ai", "1.19.5");
    /// No agent, but a language server that is fetched in the same way.
    pub const PYRIGHT: Self = Self::new("pyright", "pyright-langserver", "pyright", "1.1.414");
    pub const EVERYTHING: Self = Self::new(
        "everything",
        "mcp-server-everything",
        "@modelcontextprotocol/server-everything",
        "2026.8.31",
    );
    pub const CHROME_DEVTOOLS: Self =
        Self::new("chrome-devtools", "chrome-devtools-mcp", "chrome-devtools-mcp", "1.17.0");

    const fn new(
        name: &'static str,
        program: &'static str,
        package: &'static str,
        version: &'static str,
    ) -> Self {
        Self { name, program, package, version }
    }

    /// Under `$PEERS_DIR`, or else under `target/peers`.
    fn prefix(self) -> PathBuf {
        let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
        env::var_os("PEERS_DIR").map_or(workspace.join("target/peers"), Into::into).join(self.name)
    }

    pub fn is_installed(self) -> bool {
        let manifest =
            self.prefix().join("lib/node_modules").join(self.package).join("package.json");
        let manifest = serde_json::from_slice(&fs::read(manifest).unwrap_or_default());
        manifest.is_ok_and(|manifest: serde_json::Value| manifest["version"] == self.version)
            && self.prefix().join("bin").join(self.program).exists()
    }

    /// Installs it with npm, unless it is there.
    pub fn install(self) {
        fs::create_dir_all(self.prefix()).unwrap();
        let folder = File::open(self.prefix()).unwrap();
        folder.lock().unwrap();
        if !self.is_installed() {
            let mut npm = Command::new("npm");
            npm.args(["install", "--global", "--no-audit", "--no-fund", "--prefix"]);
            npm.arg(self.prefix()).arg(format!("{}@{}", self.package, self.version));
            let done = npm.output().expect("npm is needed to install peers");
            assert!(done.status.success(), "{npm:?}: {}", String::from_utf8_lossy(&done.stderr));
        }
    }

    /// What `PATH` needs for it, in the order in which to put each in front: Node's folder, and then
    /// its own, which so hides any other copy.
    pub(crate) fn folders(self) -> [PathBuf; 2] {
        let node = find_program("node").expect("Node is needed to run peers");
        [node.parent().unwrap().into(), self.prefix().join("bin")]
    }
}

/// Starts this program again in a network namespace that has only loopback, unless it is in one
/// already. A peer that runs with no sandbox can then reach only the program's own servers.
pub fn keep_to_loopback() {
    const INSIDE: &str = "GANGER_PROBE_ON_LOOPBACK";
    if env::var_os(INSIDE).is_none() {
        let mut bwrap = Command::new("bwrap");
        bwrap.args(["--dev-bind", "/", "/", "--unshare-net", "--die-with-parent", "--"]);
        bwrap.arg(env::current_exe().unwrap()).args(env::args_os().skip(1)).env(INSIDE, "1");
        panic!("bubblewrap is needed: {}", bwrap.exec());
    }
}
