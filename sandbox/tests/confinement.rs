//! The crate's own interface, in every tier that works here. This program is its own launcher.
//! What the walls keep in and out is tested through the real binary, in `tests/walls`.

use std::io::{BufRead, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;
use std::{env, fs, io};

use ganger_protocol::value::{SandboxChoice, Tier};
use ganger_sandbox::{
    Address, Confined, Exit, Host, Mount, Nursery, Program, Sandbox, Spec, Stdio, View, examine,
    launcher,
};
use libtest_mimic::{Arguments, Trial};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::{Builder, Runtime};

const PATIENCE: Duration = Duration::from_secs(120);

fn main() -> ExitCode {
    if let Some(status) = launcher(worker) {
        return status;
    }
    let mut trials = Vec::new();
    for choice in [SandboxChoice::Namespaces, SandboxChoice::Landlock] {
        let works = runtime().block_on(Bench::new(choice)).is_ok();
        macro_rules! add {
            ($($test:ident),+ $(,)?) => {$(
                let run = move || {
                    let test = async { $test(Bench::new(choice).await?).await; Ok(()) };
                    runtime().block_on(async { tokio::time::timeout(PATIENCE, test).await? })
                };
                let name = format!("{choice}::{}", stringify!($test));
                trials.push(Trial::test(name, run).with_ignored_flag(!works));
            )+};
        }
        add!(
            every_wall_holds,
            a_worker_talks_over_a_link_that_its_commands_cannot_write_to,
            a_missing_program_is_not_a_broken_sandbox,
            stopping_asks_first_and_then_insists,
            dropping_the_handle_kills_everything,
            a_sandbox_outlives_the_thread_that_started_it,
            a_door_leads_out_of_its_own_sandbox_only,
            hundreds_run_at_once,
        );
    }
    trials.push(Trial::test("the_doctor_notices_missing_walls", || {
        runtime().block_on(the_doctor_notices_missing_walls());
        Ok(())
    }));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// Runs each line of its input as a command, and says how it went.
fn worker() -> ExitCode {
    for line in io::stdin().lock().lines().map_while(Result::ok) {
        let output = Command::new("sh").args(["-c", &line]).output().unwrap();
        io::stdout()
            .write_all(if output.status.success() { b"true\n" } else { b"false\n" })
            .unwrap();
    }
    ExitCode::from(7)
}

fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

struct Bench {
    folder: TempDir,
    host: Host,
    sandbox: Sandbox,
}

impl Bench {
    async fn new(choice: SandboxChoice) -> Result<Self, ganger_sandbox::SetupError> {
        let folder = TempDir::new_in("/var/tmp").unwrap();
        let (home, state) = (folder.path().join("home"), folder.path().join("state"));
        let nursery = Nursery::new(env::current_exe().unwrap());
        let host = Host { nursery, home, private: vec![state.clone()], state, ..Host::default() };
        Ok(Self { sandbox: Sandbox::new(host.clone(), choice).await?, folder, host })
    }

    fn new_folder(&self) -> PathBuf {
        TempDir::new_in(&self.folder).unwrap().keep()
    }

    fn spec(&self, program: Program) -> Spec {
        let cwd = self.new_folder();
        let mounts = vec![Mount::Bind { at: cwd.clone(), source: cwd.clone() }];
        Spec::new(program, View { cwd, mounts, scratch: self.new_folder(), ..View::default() })
    }

    fn script(&self, script: &str) -> Spec {
        self.spec(Program::Command(["bash", "-c", script].map(Into::into).into()))
    }

    /// Returns once the script has printed something.
    async fn start(&self, spec: Spec) -> Confined {
        let mut confined = self.sandbox.spawn(spec).await.unwrap();
        confined.stdout.as_mut().unwrap().read_u8().await.unwrap();
        confined
    }
}

/// Output ends only when every process that could write it is dead.
async fn rest_of_output(confined: &mut Confined) -> String {
    let mut output = String::new();
    confined.stdout.take().unwrap().read_to_string(&mut output).await.unwrap();
    output
}

async fn every_wall_holds(bench: Bench) {
    let findings = examine(bench.host, bench.sandbox.tier()).await;
    assert!(findings.len() > 1 && findings.iter().all(|finding| finding.holds), "{findings:#?}");
}

async fn the_doctor_notices_missing_walls() {
    let bench = Bench::new(SandboxChoice::Off).await.unwrap();
    let findings = examine(bench.host, Tier::Off).await;
    let fallen = findings.iter().filter(|finding| finding.detail.starts_with("a program could "));
    let fallen: Vec<_> =
        fallen.filter(|finding| !finding.holds).map(|finding| finding.name).collect();
    assert_eq!(fallen, ["secrets", "writes", "modes", "network", "sockets", "signals"]);
}

async fn a_worker_talks_over_a_link_that_its_commands_cannot_write_to(bench: Bench) {
    let spec = Spec { stdio: Stdio::Link, ..bench.spec(Program::Worker) };
    let mut worker = bench.sandbox.spawn(spec).await.unwrap();
    let commands = "echo forged > /proc/$$/fd/1\necho forged > /proc/$PPID/fd/1\n";
    worker.stdin.take().unwrap().write_all(commands.as_bytes()).await.unwrap();
    assert_eq!(rest_of_output(&mut worker).await, "true\nfalse\n");
    assert_eq!(worker.wait().await, Exit::Code(7));
}

async fn a_missing_program_is_not_a_broken_sandbox(bench: Bench) {
    let run = async |program: &str| {
        let spec = bench.spec(Program::Command(vec![program.into()]));
        bench.sandbox.spawn(spec).await.unwrap_err().program_status()
    };
    assert_eq!((run("no-such-program").await, run("/etc/passwd").await), (Some(127), Some(126)));

    let mut broken = bench.script("true");
    broken.view.cwd.push("missing");
    assert_eq!(bench.sandbox.spawn(broken).await.unwrap_err().program_status(), None);
}

async fn stopping_asks_first_and_then_insists(bench: Bench) {
    let mut polite = bench
        .start(
            bench.script("trap 'echo bye; exit 3' TERM; echo; while :; do sleep 0.1 & wait; done"),
        )
        .await;
    polite.stop(PATIENCE).await;
    assert_eq!(
        (polite.wait().await, &*rest_of_output(&mut polite).await),
        (Exit::Code(3), "bye\n")
    );

    let mut stubborn =
        bench.start(bench.script("trap '' TERM; setsid sleep 600 & echo; sleep 600")).await;
    stubborn.stop(Duration::from_millis(10)).await;
    assert_eq!(
        (stubborn.wait().await, &*rest_of_output(&mut stubborn).await),
        (Exit::Signal(9), "")
    );
}

async fn dropping_the_handle_kills_everything(bench: Bench) {
    let mut confined = bench.start(bench.script("(setsid sleep 600 &); echo; sleep 600")).await;
    let mut output = confined.stdout.take().unwrap();
    drop(confined);
    assert_eq!(output.read(&mut [0]).await.unwrap(), 0);
}

async fn a_sandbox_outlives_the_thread_that_started_it(bench: Bench) {
    let spec = Spec { stdio: Stdio::Link, ..bench.script("read -r status; exit $status") };
    let (runtime, (sender, receiver)) =
        (tokio::runtime::Handle::current(), tokio::sync::oneshot::channel());
    let thread = std::thread::spawn(move || {
        sender.send((runtime.block_on(bench.sandbox.spawn(spec)).unwrap(), bench.folder)).unwrap();
    });
    let (mut confined, _folder) = receiver.await.unwrap();
    thread.join().unwrap();
    confined.stdin.take().unwrap().write_all(b"5\n").await.unwrap();
    assert_eq!(confined.wait().await, Exit::Code(5));
}

async fn a_door_leads_out_of_its_own_sandbox_only(bench: Bench) {
    let (door, doorway) = bench.sandbox.door(Address::AnyPort).unwrap();
    let knock = format!("exec 3<>/dev/tcp/127.0.0.1/{} && echo knock >&3 && cat <&3", door.port());
    let mut owner =
        bench.sandbox.spawn(Spec { doors: vec![door], ..bench.script(&knock) }).await.unwrap();
    let mut connection = doorway.accept().await.unwrap();

    let mut other = bench.sandbox.spawn(bench.script(&knock)).await.unwrap();
    assert!(rest_of_output(&mut other).await.contains("Connection refused"));
    let listening = fs::read_to_string("/proc/net/tcp").unwrap();
    assert!(!listening.contains(&format!(":{:04X} 00000000:0000 0A", doorway.port())));

    let mut heard = [0; 6];
    connection.read_exact(&mut heard).await.unwrap();
    connection.write_all(b"who is there?").await.unwrap();
    drop(connection);
    assert_eq!((&heard, &*rest_of_output(&mut owner).await), (b"knock\n", "who is there?"));
}

async fn hundreds_run_at_once(bench: Bench) {
    let mut running = Vec::new();
    for _ in 0..256 {
        running.push(
            bench.start(Spec { stdio: Stdio::Link, ..bench.script("echo; read -r; exit 4") }).await,
        );
    }
    for confined in &mut running {
        confined.stdin.take();
        assert_eq!(confined.wait().await, Exit::Code(4));
    }
}
