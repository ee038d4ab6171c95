//! A ganger command on a pseudo-terminal of its own, and the screen that it draws.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use nix::pty::{Winsize, openpty};
use nix::sys::signal::{Signal, kill};
use nix::sys::termios::{LocalFlags, tcgetattr};
use nix::unistd::{Pid, ttyname};

use crate::{Project, wait_until};

const ROWS: u16 = 120;

pub struct Terminal {
    child: Child,
    keyboard: File,
    device: std::path::PathBuf,
    reader: JoinHandle<()>,
    parser: Arc<Mutex<vt100::Parser>>,
}

impl Terminal {
    /// It is tall, so that little scrolls out of sight.
    pub fn start(project: &Project, args: &[&str], columns: u16) -> Self {
        let size = Winsize { ws_row: ROWS, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
        let pty = openpty(&size, None).unwrap();
        // The copies are closed on exec, so that other tests' processes do not hold this terminal.
        let [keyboard, slave] =
            [pty.master, pty.slave].map(|end| File::from(end.try_clone().unwrap()));
        let device = ttyname(&slave).unwrap();
        let mut command = project.program("setsid");
        command.arg("--ctty").arg(project.binary()).args(args);
        command.env("TERM", project.env("TERM").unwrap_or("xterm".into()));
        command.stdin(slave.try_clone().unwrap()).stdout(slave.try_clone().unwrap()).stderr(slave);
        let [rows, columns] = [ROWS, columns].map(|cells| cells.try_into().unwrap());
        let parser = Arc::new(Mutex::new(vt100::Parser::new(rows, columns, 0)));
        let (fed, mut output) = (parser.clone(), keyboard.try_clone().unwrap());
        let reader = thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                fed.lock().unwrap().process(&buffer[..length]);
            }
        });
        Self { child: command.spawn().unwrap(), keyboard, device, reader, parser }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    pub fn press(&self, keys: &str) -> &Self {
        (&self.keyboard).write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn enter(&self, text: &str) -> &Self {
        self.press(text).press("\r")
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    /// Only the program learns of it: the emulator keeps its size.
    pub fn resize(&self, columns: u16) -> &Self {
        let mut stty = Command::new("stty");
        assert!(
            stty.arg("-F")
                .arg(&self.device)
                .args(["cols", &columns.to_string()])
                .status()
                .unwrap()
                .success()
        );
        self
    }

    /// Its cells, cursor and modes.
    pub fn emulated(&self) -> vt100::Screen {
        self.parser.lock().unwrap().screen().clone()
    }

    pub fn screen(&self) -> String {
        self.parser.lock().unwrap().screen().contents()
    }

    #[track_caller]
    pub fn shows(&self, text: &str) -> &Self {
        wait_until(&format!("{text:?} on the screen"), || self.screen().contains(text));
        self
    }

    /// Waits for a line that has all these parts.
    #[track_caller]
    pub fn shows_line(&self, parts: &[&str]) -> &Self {
        let has_all = |line: &str| parts.iter().all(|part| line.contains(part));
        wait_until(&format!("a line with {parts:?}"), || self.screen().lines().any(has_all));
        self
    }

    /// Whether a shell would find the terminal as it left it.
    pub fn is_restored(&self) -> bool {
        let modes = tcgetattr(&self.keyboard).unwrap().local_flags;
        let screen = self.emulated();
        modes.contains(LocalFlags::ICANON | LocalFlags::ECHO)
            && !screen.bracketed_paste()
            && !screen.hide_cursor()
    }

    /// Waits for the end. `None` if a signal killed it.
    #[track_caller]
    pub fn status(&mut self) -> Option<i32> {
        wait_until("the last output", || self.reader.is_finished());
        self.child.wait().unwrap().code()
    }

    #[track_caller]
    pub fn last_screen(mut self) -> String {
        self.status();
        self.screen()
    }
}

impl Drop for Terminal {
    #[expect(clippy::print_stderr, reason = "a test that fails shows its screen")]
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("the screen:\n{}", self.screen());
        }
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}
