//! Commands that outlive their turn, but not their thread.

use std::sync::{Arc, Mutex};

use ganger_protocol::verdict::Verdict;
use ganger_runtime::Request;
use ganger_runtime::thread::Footing::InPlace;
use ganger_runtime::thread::Style;
use ganger_testkit::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::seat::{Seat, until, with_namespaces};

fn job(command: &str) -> Reply {
    call("execute_command", json!({"command": command, "background": true}))
}

#[tokio::test]
async fn a_job_outlives_turns_and_interruptions_and_ends_with_the_thread() {
    let Some(project) = with_namespaces() else { return };
    let cast = Cast::new().worker("ONE", [job(&format!("echo STARTED; {}", project.sleeper()))]);
    let cast = cast.worker("TWO", [write("a.txt", "a\n"), shell(&project.sleeper())]);
    project.cast(cast.worker("THREE", [call("background_job", json!({"id": 1}))]));
    let seat = Seat::at(&project);
    let thread = seat.thread(InPlace);
    seat.say(&thread, "ONE").await;

    let run = seat.start(&thread, Style::React, "TWO").await;
    let end = seat.interrupt(run, || project.sleeping() == 2).await;
    assert_eq!(
        (end.judgement.verdict, end.applied, project.sleeping()),
        (Verdict::Cancelled, true, 1)
    );
    assert_eq!(end.changed, ["a.txt"]);
    seat.say(&thread, "THREE").await;
    assert_contains!(seat.output(), "running");

    thread.close().await;
    assert_eq!(project.survivors(), [""; 0]);
}

#[tokio::test]
async fn a_servers_port_is_offered_and_reachable_only_once_it_is_opened() {
    let Some(project) = with_namespaces() else { return };
    let port = unused_port();
    let server = format!(
        r#"perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:{port}", Listen => 5);
           while ($c = $s->accept) {{ $line = <$c>; print $c uc $line; close $c }}'"#
    );
    project.agent([job(&server)]);
    let offered = Arc::new(Mutex::new(Vec::new()));
    let offers = offered.clone();
    let seat = Seat::at(&project).attended(move |request| {
        if let Request::Listening(port) = request {
            offers.lock().unwrap().push(port);
        }
    });
    let thread = seat.thread(InPlace);
    seat.say(&thread, "Serve").await;
    until("the offer", || *offered.lock().unwrap() == [port]).await;
    assert!(TcpStream::connect(("127.0.0.1", port)).await.is_err());
    assert_contains!(thread.open_port(port - 1).await.unwrap_err(), "no background command");

    let address = thread.open_port(port).await.unwrap();
    let (mut browser, mut page) = (TcpStream::connect(address).await.unwrap(), String::new());
    browser.write_all(b"hello\n").await.unwrap();
    browser.read_to_string(&mut page).await.unwrap();
    assert_eq!((&*page, address.ip().is_loopback()), ("HELLO\n", true));

    thread.close().await;
    assert_eq!(thread.ports(), [0; 0]);
    // Another test's child may hold the listener until its `exec`.
    until("the port to close", || std::net::TcpStream::connect(address).is_err()).await;
}

/// The test starts itself a second time, as the program that is killed.
#[tokio::test]
async fn after_kill_9_nothing_survives_and_the_turn_is_remembered_and_can_be_undone() {
    const VICTIM: &str = "TEST_IS_VICTIM";
    if std::env::var_os(VICTIM).is_some() {
        let seat = Seat::new(std::env::current_dir().unwrap(), |name| std::env::var(name).ok());
        seat.say(&seat.thread(InPlace), "THE-TASK").await;
    }
    let Some(project) = with_namespaces() else { return };
    let steps = [job(&project.sleeper()), write("a.txt", "a\n"), shell(&project.sleeper())];
    let model =
        project.cast(Cast::new().worker("THE-TASK", steps).worker("NEXT", [write("b.txt", "b\n")]));
    let mut victim = project.program(std::env::current_exe().unwrap());
    let victim =
        project.spawn(victim.arg("after_kill_9_nothing_survives_and_the_turn").env(VICTIM, "1"));
    until("both commands", || project.sleeping() == 2).await;

    victim.signal(Signal::SIGKILL);
    project.wait_for_no_survivor();

    let seat = Seat::at(&project);
    let thread = seat.latest(InPlace).unwrap();
    seat.say(&thread, "NEXT").await;
    assert_contains!(model.last(Role::Worker).text(), "THE-TASK", "interrupted");
    assert_eq!(thread.undo().await.unwrap().paths, ["b.txt"]);
    project.write("later.txt", "mine\n");
    assert_eq!(thread.undo().await.unwrap().paths, ["a.txt"]);
}

#[tokio::test]
async fn an_idle_sandbox_sleeps_and_its_limits_hold_again_in_the_next_turn() {
    let Some(project) = with_namespaces() else { return };
    let crowd = format!("for _ in $(seq 30); do {} & done; wait", project.sleeper());
    let cast = Cast::new().worker("ONE", [shell("readlink /proc/self/ns/pid")]);
    project.cast(cast.worker("TWO", [shell(&crowd)]));
    let seat = Seat::at(&project).with("max-processes", json!(10));
    let thread = seat.thread(InPlace);
    seat.say(&thread, "ONE").await;

    // The third argument of `ppoll` is its deadline.
    let (output, ppoll) = (seat.output(), nix::libc::SYS_ppoll.to_string());
    let sleeps = |process: std::fs::DirEntry| {
        let namespace = process.path().join("ns/pid").read_link().ok()?;
        let call = std::fs::read_to_string(process.path().join("syscall")).ok()?;
        let call = Vec::from_iter(call.split(' '));
        Some(output.contains(namespace.to_str()?) && call[0] == ppoll && call[3] == "0x0")
    };
    let processes = || std::fs::read_dir("/proc").unwrap().flatten();
    // Only root may look into a keeper.
    if nix::unistd::geteuid().is_root() {
        until("the keeper to sleep", || processes().filter_map(&sleeps).any(|it| it)).await;
    }

    let end = seat.start(&thread, Style::React, "TWO").await.finish().await.end;
    assert_contains!(end.judgement.message, "max-processes");
}
