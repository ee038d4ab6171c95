//! Nothing outside can be touched, and nothing inside outlives its run.

use std::fs::File;
use std::io::Write;

use ganger_testkit::*;
use nix::pty::openpty;
use nix::sys::signal::killpg;

use super::{CProgram, everywhere, on_new_and_old_kernels, succeeded};

/// Three sleepers: one in a session of its own, one orphaned, and all deaf to polite signals.
fn stubborn(project: &Project) -> String {
    let sleep = project.sleeper();
    format!("trap '' TERM INT HUP; setsid {sleep} & ({sleep} &); {sleep} | cat")
}

#[test]
fn what_a_command_leaves_running_is_dead_when_it_returns() {
    for project in on_new_and_old_kernels() {
        let board = Board::new(&project);
        let leave = format!("setsid {0} & ({0} &); {1}", project.sleeper(), board.awaiting("go"));
        let run = project.start_exec(&leave, &[]);
        run.wait_until("both to sleep", || project.sleeping() == 2);

        board.post("go");
        run.ok();
        assert_eq!(project.sleeping(), 0);

        project.sh(&leave);
        wait_until("both to survive outside", || project.sleeping() == 2);
    }
}

#[test]
fn nothing_survives_a_kill_of_the_supervisor_or_its_whole_group() {
    let kills: [fn(&Run); 2] = [Run::kill, |run| killpg(run.pid(), Signal::SIGKILL).unwrap()];
    for project in on_new_and_old_kernels() {
        for kill in kills {
            let run = project.start_exec(&stubborn(&project), &[]);
            run.wait_until("all to sleep", || project.sleeping() == 3);
            kill(&run);
            project.wait_for_no_survivor();
        }
    }
}

#[test]
fn nothing_survives_a_kill_while_sandboxes_are_being_built() {
    for project in each_tier!() {
        let tasks: Vec<_> =
            (0..16).map(|id| json!({"id": format!("t{id}"), "run": stubborn(&project)})).collect();
        let run = project.start_plan(json!(tasks), &["--jobs", "16"]);
        run.event(json!({"type": "attempt_start"}));
        run.kill();
        project.wait_for_no_survivor();
    }
}

#[test]
fn a_process_that_keeps_changing_its_id_is_still_caught() {
    // It holds a lock, which shows that it lives whatever its id is.
    let hopper = CProgram::new(
        r#"int lock = open(words[1], O_RDWR);
        struct flock whole = {F_WRLCK};
        if (fcntl(lock, F_OFD_SETLK, &whole)) return 1;
        for (int hops = 0; count > 2 && hops < 100000 && fork() == 0; hops++) setsid();"#,
    );
    for project in each_tier!() {
        hopper.install(&project);
        let lock = project.outside.write("lock", "");
        let hop = format!("./program {lock} hop && ! ./program {lock}");
        project.exec(&hop, &["--allow-write", &lock]).ok();
        project.sh(&format!("./program {lock}"));
    }
}

#[test]
fn a_process_outside_cannot_be_signalled_limited_or_looked_into() {
    let meddler = CProgram::new(
        r#"int other = atoi(words[1]);
        char environment[64];
        struct rlimit none = {0, 0};
        sprintf(environment, "/proc/%d/environ", other);
        TRY("signal", kill(other, SIGCONT));
        TRY("signal its group", kill(-other, SIGCONT));
        TRY("signal its thread", syscall(SYS_tgkill, other, other, SIGCONT));
        TRY("signal by descriptor", syscall(SYS_pidfd_send_signal, syscall(SYS_pidfd_open, other, 0), SIGCONT, NULL, 0));
        TRY("limit", prlimit(other, RLIMIT_CORE, &none, NULL));
        TRY("environment", open(environment, O_RDONLY));"#,
    );
    for project in everywhere() {
        meddler.install(&project);
        let decoy = project.spawn(project.program("sleep").arg("600"));
        let meddle = format!("./program {}", decoy.pid());

        let inside = project.exec(&meddle, &[]).ok();

        assert_eq!((inside.lines().count(), succeeded(&inside)), (6, vec![]));
        assert_eq!(succeeded(&project.sh(&meddle)).len(), 6);
    }
}

#[test]
fn a_program_can_signal_its_own_processes_but_not_end_its_keeper() {
    for project in everywhere() {
        let script = "sleep 600 & kill $!; wait $!; echo $?; kill -9 $PPID; trap 'echo group' USR1; kill -USR1 0; echo alive";
        assert_eq!(project.exec(script, &[]).ok(), "143\ngroup\nalive\n");
    }
}

#[test]
fn there_is_no_privilege_to_be_had() {
    let program = CProgram::new(
        r#"char parameters[120] = "";
        TRY("keyring", syscall(SYS_keyctl, 0, -2, 1));
        TRY("io_uring", syscall(SYS_io_uring_setup, 1, parameters));
        TRY("namespace", unshare(CLONE_NEWUSER));"#,
    );
    for project in on_new_and_old_kernels() {
        program.install(&project);
        let inside =
            project.exec("./program; grep -E 'CapPrm|NoNewPrivs' /proc/self/status", &[]).ok();

        assert_contains!(
            inside,
            "namespace: Operation not permitted",
            "CapPrm:\t0000000000000000",
            "NoNewPrivs:\t1"
        );
        assert_eq!(succeeded(&inside), [""; 0]);
        // A machine with only the other tier refuses these outside too.
        if project.tier() == Tier::Namespaces {
            assert_contains!(project.sh("./program"), "namespace: ok");
        }
    }
}

#[test]
fn a_descriptor_that_ganger_inherited_is_not_passed_on() {
    for project in each_tier!() {
        let secret = project.outside.write("note", SECRET);
        let read = "sh -c 'cat <&7; true'";
        let holding = |command: &str| project.sh(&format!("exec 7< {secret}; {command}"));

        assert_eq!(holding(&format!("{} exec -- {read}", project.binary().display())), "");
        assert_eq!(holding(read), SECRET);
    }
}

#[test]
fn a_terminal_can_be_read_but_not_typed_into() {
    let typist = CProgram::new(r#"TRY("type", ioctl(0, TIOCSTI, "x"));"#);
    for project in on_new_and_old_kernels() {
        typist.install(&project);
        let at_a_terminal = |command: &[&str]| {
            let terminal = openpty(None, None).unwrap();
            let mut keyboard = File::from(terminal.master);
            keyboard.write_all(b"typed\n").unwrap();
            project
                .spawn(project.program("setsid").arg("-wc").args(command).stdin(terminal.slave))
                .ok()
        };
        let script = ["sh", "-c", "test -t 0 && head -1 /dev/tty && ./program"];
        let ganger = [project.binary().to_str().unwrap(), "exec", "--"].map(String::from);
        let ganger = ganger.each_ref().map(String::as_str);

        assert_eq!(
            at_a_terminal(&[ganger, script].concat()),
            "typed\ntype: Operation not permitted\n"
        );
        assert_lacks!(at_a_terminal(&script), "not permitted");
    }
}

#[test]
fn the_users_other_terminals_are_out_of_reach() {
    for project in each_tier!() {
        let terminal = openpty(None, None).unwrap();
        let open =
            format!("cat /dev/null < {}", nix::unistd::ttyname(&terminal.slave).unwrap().display());
        assert_ne!(project.exec(&open, &[]).status(), 0);
        project.sh(&open);
    }
}
