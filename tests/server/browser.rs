//! Headless Chromium, driven by the DevTools protocol on a pair of pipes.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use ganger_testkit::*;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --remote-debugging-pipe";

pub(super) struct Browser {
    process: Child,
    answers: BufReader<ChildStdout>,
    session: Value,
}

impl Browser {
    pub(super) fn open(project: &Project, url: &str) -> Self {
        // Chromium's own sandbox does not start for root.
        let as_root = if nix::unistd::geteuid().is_root() { "--no-sandbox" } else { "" };
        let script = format!(r#"exec "$0" {FLAGS} {as_root} --user-data-dir="$1" 3<&0 4>&1 >&2"#);
        let mut command = project.program("sh");
        command.args(["-c", &script]).arg(find_program("chromium").expect("Chromium is needed"));
        command.arg(project.outside.path("profile"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.spawn().unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { process, answers, session: "".into() };
        let tab = browser.ask("Target.createTarget", json!({"url": url}));
        let attach = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session = browser.ask("Target.attachToTarget", attach)["sessionId"].take();
        browser
    }

    #[track_caller]
    pub(super) fn wait_for(&mut self, expression: &str, value: &str) {
        wait_until(&format!("{expression} to be {value}"), || {
            self.ask("Runtime.evaluate", json!({"expression": expression}))["result"]["value"]
                == value
        });
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        let request =
            json!({"id": 1, "sessionId": self.session, "method": method, "params": params});
        write!(self.process.stdin.as_ref().unwrap(), "{request}\0").unwrap();
        let messages = (&mut self.answers).split(0).map(Result::unwrap);
        let mut messages = messages.map(|json| serde_json::from_slice::<Value>(&json).unwrap());
        messages.find(|message| message["id"] == 1).expect("Chromium has ended")["result"].take()
    }
}

impl Drop for Browser {
    /// It quits when its pipe closes, which `wait` does first.
    fn drop(&mut self) {
        self.process.wait().unwrap();
    }
}
