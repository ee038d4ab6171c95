use std::io::{Read, Write};
use std::net::TcpStream;

use super::*;

#[test]
fn a_header_carries_the_users_token() {
    let desk = Desk::start(&["tools"]);
    desk.require_token(SECRET);
    let mut entry = desk.on_http();
    entry["headers"] = json!({"Authorization": "Bearer ${DECOY_SECRET}"});
    assert_eq!(results(&with_desk(entry), [desk_call("shout", "one")], &[]), ["ONE"]);
}

/// Does what a browser would once the user has agreed. `state` replaces the one that was sent.
fn log_in(project: &Project, state: Option<&str>) -> Run {
    let run = project.start(&["mcp", "login", "desk"]);
    run.wait_until("the address", || {
        run.stderr().contains("/authorize?") && run.stderr().ends_with('\n')
    });
    let printed = run.stderr();
    let field =
        |name| printed.trim().split(['?', '&']).find_map(|it| it.strip_prefix(name)).unwrap();
    assert_eq!(field("code_challenge_method="), "S256");
    let port = field("redirect_uri=http%3A%2F%2F127.0.0.1%3A").split('%').next().unwrap();
    let [_unused, mut browser] =
        [(); 2].map(|()| TcpStream::connect(format!("127.0.0.1:{port}")).unwrap());
    let state = state.unwrap_or(field("state="));
    write!(browser, "GET /callback?code=granted&state={state} HTTP/1.1\r\n\r\n").unwrap();
    browser.read_to_end(&mut Vec::new()).unwrap();
    run.wait()
}

#[test]
fn a_login_is_kept_renewed_and_forgotten() {
    let desk = Desk::start(&["tools"]);
    desk.require_token("first");
    let project = with_desk(desk.on_http());
    let list = || project.ganger(&["mcp", "list"]).stdout();
    assert_contains!(list(), "ganger mcp login desk");

    assert_eq!(log_in(&project, Some("forged")).status(), 1);
    log_in(&project, None).ok();
    assert_contains!(list(), "ready");
    assert_eq!(project.sh(&format!("stat -c %a {}/*.json", project.state.path("mcp"))), "600\n");

    desk.require_token("second");
    assert_eq!(results(&project, [desk_call("shout", "one")], &[]), ["ONE"]);
    let heard = ["authorization_code", "initialize", "refresh_token", "initialize", "shout"];
    assert_eq!(desk.heard(), heard);

    project.ganger(&["mcp", "logout", "desk"]).ok();
    assert_contains!(list(), "ganger mcp login desk");
}
