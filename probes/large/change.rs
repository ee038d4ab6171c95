//! A run that changes every file of the project.

use ganger_testkit::{PROMPT, Role, assert_contains, json, shell};

use crate::http_client::Server;
use crate::interface::{Interface, open_terminal, time_job};
use crate::sheet::Sheet;

const CHANGE: &str = "for file in src/*/*; do echo added >> $file; done";

pub(crate) fn of_files(sheet: &Sheet, files: usize) {
    for n in 0..files {
        sheet.write(&format!("src/{}/{n}", n / 100), format!("file {n}\n").repeat(40));
    }
    sheet.sh("git -c core.bigFileThreshold=1 add src; git commit -qm Add");
    let is_whole = |patch: &str| assert_eq!(patch.matches("\n+added\n").count(), files);
    let has_landed = |times: usize| {
        assert_eq!(sheet.sh("grep -rh added src || true").lines().count(), times * files);
    };

    sheet.floor("change them", "sh", CHANGE);
    is_whole(&sheet.floor("diff", "git diff", "git diff"));
    sheet.sh("sync -f .");
    sheet.floor("undo", "git checkout, sync", "git checkout -q .; sync -f .");

    sheet.time_ganger("change them", &["exec", "--", "sh", "-c", CHANGE]);
    is_whole(&sheet.time_ganger("diff", &["diff"]));
    assert_contains!(sheet.time_ganger("the run's page", &["show", "--html"]), "+added");
    let server = Server::start(sheet, &[]);
    let run = server.get("/v1/runs")[0]["id"].as_str().unwrap().to_owned();
    let get =
        |work, path| sheet.time(work, "HTTP", || server.text(&format!("GET {path}"), "", 200));
    is_whole(&get("diff", format!("/v1/runs/{run}/diff")));
    assert_contains!(get("the run's page", format!("/runs/{run}")), "+added");
    server.process.kill();
    sheet.time_ganger("land", &["apply"]);
    has_landed(1);
    sheet.time_ganger("undo", &["undo"]);
    has_landed(0);

    let job = json!({"id": "job", "run": CHANGE});
    is_whole(time_job(sheet, "change them, for a patch", job).text("patch"));

    let model = sheet.agent([shell(CHANGE)]);
    sheet.time_ganger("change them, and review", &["-p", PROMPT, "--no-apply"]);
    assert!(model.last(Role::Reviewer).heard("+added"));

    let args = json!({"command": CHANGE});
    Interface::Terminal.time_call(sheet, "change them in a first turn", "execute_command", args);
    has_landed(1);
    let terminal = open_terminal(sheet, &["--continue"]);
    sheet.time("undo", "terminal", || {
        terminal.enter("/undo").shows("taken back");
    });
    has_landed(0);
}
