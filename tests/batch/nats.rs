//! A NATS server of the test's own, on loopback.

use super::*;

pub(super) struct Server<'a> {
    project: &'a Project,
    port: String,
    process: Run,
}

impl<'a> Server<'a> {
    /// `config` is added to the server's own.
    pub(super) fn start(project: &'a Project, config: &str) -> Self {
        let store = project.outside.path("jetstream");
        let own = format!("jetstream {{ store_dir: {store:?} }}");
        project.outside.write("nats.conf", format!("{own}\n{config}"));
        let (process, port) = launch(project, "-1");
        Self { project, port, process }
    }

    /// As after a crash.
    pub(super) fn restart(&mut self) {
        self.process.kill();
        self.process = launch(self.project, &self.port).0;
    }

    pub(super) fn lose_everything(&mut self) {
        self.process.kill();
        std::fs::remove_dir_all(self.project.outside.path("jetstream")).unwrap();
        self.restart();
    }

    pub(super) fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    /// A node with a state folder of its own, once it is ready.
    pub(super) fn node(&self, flags: &[&str]) -> Run {
        self.node_in(&fastrand::u64(..).to_string(), flags)
    }

    pub(super) fn node_in(&self, state: &str, flags: &[&str]) -> Run {
        let (project, url) = (self.project, self.url());
        let mut node =
            project.command(&[&["node", "--queue", &url, "--lease", "8s"], flags].concat());
        node.env("GANGER_HOME", project.state.path(state));
        let node = project.spawn(&mut node);
        node.wait_until("the node to be ready", || node.stderr().contains("waiting for jobs"));
        node
    }

    pub(super) fn submit(&self, jobs: impl IntoIterator<Item = Value>, flags: &[&str]) -> Run {
        start(self.project, jobs, &[&["--queue", &self.url()], flags].concat())
    }
}

/// Gives the port too, since with `-1` the server picks one.
fn launch(project: &Project, port: &str) -> (Run, String) {
    // Debian puts it where a user's PATH does not look.
    let program = find_program("nats-server").unwrap_or("/usr/sbin/nats-server".into());
    let args = ["-c", &project.outside.path("nats.conf"), "-a", "127.0.0.1", "-p", port];
    let server = project.spawn(project.program(program).args(args));
    server.wait_until("the server to be ready", || server.stderr().contains("Server is ready"));
    let log = server.stderr();
    let port = log.lines().find_map(|line| line.split_once("connections on 127.0.0.1:")).unwrap().1;
    (server, port.into())
}
