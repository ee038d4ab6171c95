use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ganger_testkit::*;

use super::client::{SERVE_KEY, Server};

#[test]
fn every_route_of_both_servers_checks_the_key_the_host_the_origin_and_the_body() {
    let project = project!();
    let api = Server::start(&project, &[]);
    let mcp = Server::of(&project, &["mcp", "serve", "--transport", "http"], "MCP:");
    let mut routes = vec![(&mcp, "POST /mcp".to_owned()), (&mcp, "GET /nowhere".into())];
    routes.extend(["GET /", "GET /runs/x", "GET /v1/openapi.json"].map(|it| (&api, it.into())));
    for (path, methods) in api.get("/v1/openapi.json")["paths"].as_object().unwrap() {
        let route =
            |method: &String| format!("{} {}", method.to_uppercase(), path.replace("{id}", "x"));
        routes.extend(methods.as_object().unwrap().keys().map(|method| (&api, route(method))));
    }
    assert!(routes.len() > 15);

    for (server, route) in routes {
        let (host, usual) = (format!("Host: {}\r\n", server.host), server.usual_headers());
        for (headers, status) in [
            (host.clone(), 401),
            (format!("{host}Authorization: Bearer {}\r\n", &SERVE_KEY[1..]), 401),
            (format!("Host: localhost.decoy.invalid\r\nx-api-key: {SERVE_KEY}\r\n"), 403),
            (format!("{usual}Origin: http://127.0.0.1:1\r\n"), 403),
            (format!("{usual}Origin: null\r\n"), 403),
            (format!("{usual}Content-Length: 3000000\r\n"), 413),
        ] {
            assert_eq!(server.open(&route, &headers, "").0, status, "{route}\n{headers}");
        }
    }
}

#[test]
fn the_link_for_a_browser_opens_the_pages_and_nothing_else() {
    let project = project!();
    let server = Server::start(&project, &[]);
    let (query, host) =
        (server.url.split_once('?').unwrap().1, format!("Host: {}\r\n", server.host));
    assert_lacks!(server.process.stderr(), SERVE_KEY);
    assert_eq!(server.open(&format!("GET /?{query}"), &host, "").0, 200);
    assert_eq!(server.open(&format!("GET /v1/runs?{query}"), &host, "").0, 401);
}

#[test]
fn a_request_can_tighten_the_servers_settings_but_not_loosen_them() {
    let project = project!();
    let server = Server::start(&project, &["--max-cost", "5"]);
    let task = json!({"id": "a", "run": "true"});
    for (key, value) in [
        ("max-cost", json!(6)),
        ("sandbox", json!("off")),
        ("allow-read", json!([project.outside.dir])),
        ("env", json!("GANGER_SERVE_KEY")),
        ("base-url", json!("http://127.0.0.1:1/v1")),
    ] {
        for body in [
            json!({"plan": {"tasks": [task]}, "settings": {key: value}}),
            json!({"plan": {"tasks": [task], key: value}}),
        ] {
            assert_contains!(server.post("/v1/tasks", body, 403), key);
        }
    }
    let wide = json!({"id": "a", "run": "true", "allow-write": project.outside.dir});
    server.post("/v1/tasks", json!({"plan": {"tasks": [wide]}}), 403);
    assert_eq!(server.get("/v1/runs"), json!([]));

    let id =
        server.create("/v1/tasks", json!({"plan": {"tasks": [task]}, "settings": {"max-cost": 1}}));
    server.end_of(&id).has(json!({"verdict": "unverified"}));
}

#[test]
fn a_request_cannot_lower_the_bar_that_the_server_set() {
    let project = project!();
    let flags = ["--protect", "a", "--check", "test -e ok", "--require-verified", "--no-apply"];
    let server = Server::start(&project, &flags);
    let task = json!({"id": "a", "run": "touch ok"});
    for (key, value) in [
        ("setup", json!("touch ok")),
        ("protect", json!([])),
        ("protect", json!(["a", "b,!a"])),
        ("tests", json!([])),
        ("require-verified", json!(false)),
        ("apply", json!(true)),
    ] {
        for body in [
            json!({"plan": {"tasks": [task]}, "settings": {key: value}}),
            json!({"plan": {"tasks": [task], key: value}}),
        ] {
            assert_contains!(server.post("/v1/tasks", body, 403), key);
        }
    }
    let lax = json!({"id": "a", "run": "touch a", "protect": []});
    server.post("/v1/tasks", json!({"plan": {"tasks": [lax]}}), 403);

    let strict = json!({"id": "a", "run": "touch ok", "check": "true", "protect": ["a", "b"]});
    let id = server.create("/v1/tasks", json!({"plan": {"tasks": [strict]}}));
    server.end_of(&id).has(json!({"verdict": "verified"}));
}

#[test]
fn a_requests_check_comes_on_top_of_the_projects() {
    let project = project!();
    project.configure("check = 'test -e ours # a remark'");
    let server = Server::start(&project, &["--no-apply"]);
    for (files, check, verdict) in [
        ("ours theirs", "test -e theirs", "verified"),
        ("ours", "test -e theirs", "failed"),
        ("theirs", "touch ours; exit 0", "failed"),
    ] {
        let tasks = json!([{"id": "a", "run": format!("touch {files}")}]);
        for body in [
            json!({"plan": {"tasks": tasks}, "settings": {"check": check}}),
            json!({"plan": {"tasks": tasks, "check": check}}),
        ] {
            server.end_of(&server.create("/v1/tasks", body)).has(json!({"verdict": verdict}));
        }
    }
}

#[test]
fn a_posted_plan_tightens_the_servers_flags_and_adds_its_check_to_the_requests() {
    let project = project!();
    let server = Server::start(&project, &["--protect", "a"]);
    let tasks = json!([{"id": "t", "run": "touch b"}]);
    for (body, reason) in [
        (json!({"plan": {"tasks": tasks, "protect": ["a", "b"]}}), "protected_path"),
        (
            json!({"plan": {"tasks": tasks, "check": "false"}, "settings": {"check": "true"}}),
            "check_failed",
        ),
    ] {
        server.end_of(&server.create("/v1/tasks", body)).has(json!({"reason": reason}));
    }
}

#[test]
fn a_turn_that_goes_on_keeps_the_check_that_it_was_given() {
    let project = project!();
    let waits = AtomicBool::new(true);
    let sleep = shell(&format!("touch a; {}", project.sleeper()));
    project.model(move |_| if waits.swap(false, Relaxed) { sleep.clone() } else { say("Done.") });
    let server = Server::start(&project, &["--check", "true", "--retries", "0"]);
    let turns = format!("/v1/threads/{}/turns", server.create("/v1/threads", json!({})));
    let turn = server.post(&turns, json!({"message": "Go.", "settings": {"check": "false"}}), 202);
    let id = turn["id"].as_str().unwrap();
    server.process.wait_until("the command", || project.sleeping() == 1);
    project.ganger(&["cancel", id]).ok();

    assert_eq!(server.post(&turns, json!({"message": "continue"}), 202)["id"], id);

    server.end_of(id).has(json!({"reason": "check_failed"}));
}

#[test]
fn a_thread_that_the_server_is_done_with_can_be_taken_up_elsewhere() {
    let project = project!();
    let model = project.model(|_| say("Noted."));
    let server = Server::start(&project, &[]);
    let thread = format!("/v1/threads/{}", server.create("/v1/threads", json!({})));
    let turn = server.post(&format!("{thread}/turns"), json!({"message": "Say pelican."}), 202);
    server.end_of(turn["id"].as_str().unwrap());
    server.get(&format!("{thread}/events"));

    project.ask(&["--continue"]).ended("unverified");

    assert_contains!(model.last(Role::Worker).body, "pelican");
    let events = server.get(&format!("{thread}/events"));
    assert_eq!(events.as_array().unwrap().iter().filter(|it| it["type"] == "run_end").count(), 2);
}

#[test]
fn held_work_is_read_as_a_patch_and_then_applied() {
    let project = project!();
    let server = Server::start(&project, &["--no-apply"]);
    let id = server
        .create("/v1/tasks", json!({"plan": {"tasks": [{"id": "a", "run": "echo hi > a.txt"}]}}));
    server.end_of(&id).has(json!({"applied": false}));

    assert_contains!(server.text(&format!("GET /v1/runs/{id}/diff"), "", 200), "+hi");
    server.post(&format!("/v1/runs/{id}/apply"), json!({}), 200);
    assert_eq!(project.read("a.txt"), "hi\n");
    assert_eq!(server.get("/v1/runs")[0]["work"], "landed");
    server.post(&format!("/v1/runs/{id}/cancel"), json!({}), 409);
    server.text("GET /v1/runs/..%2F..", "", 404);
    assert_contains!(server.text("DELETE /v1/runs", "", 405), r#"{"error":"#);
    assert_contains!(server.post("/v1/tasks", json!({"mesage": "x"}), 400), "mesage");
    assert_contains!(server.text("GET /v1/runs?limit=many", "", 400), r#"{"error":"#, "limit");
}

#[test]
fn a_thread_remembers_its_turns_and_its_stream_resumes_after_a_restart() {
    let project = project!();
    let gate = Gate::closed();
    let reply = say("Noted.").after(&gate);
    let model = project.model(move |_| reply.clone());
    let server = Server::start(&project, &[]);
    let thread = format!("/v1/threads/{}", server.create("/v1/threads", json!({})));
    let turns = format!("{thread}/turns");
    let mut events = server.follow(&thread, "");
    server.post(&turns, json!({"message": "The word is pelican."}), 202);
    server.post(&turns, json!({"message": "Too soon."}), 409);
    gate.open();
    let (last, _) = events.find(|(_, event)| event["type"] == "run_end").unwrap();
    server.process.signal(Signal::SIGTERM).ok();

    let server = Server::start(&project, &[]);
    let second = server.post(&turns, json!({"message": "Which word?"}), 202);
    let (_, next) = server.follow(&thread, &last).next().unwrap();
    Event(next).has(json!({"type": "run_start", "run": second["id"]}));
    server.end_of(second["id"].as_str().unwrap());
    assert_contains!(model.last(Role::Worker).body, "pelican");
    let all = server.get(&format!("{thread}/events"));
    assert_eq!(all.as_array().unwrap().iter().filter(|it| it["type"] == "run_end").count(), 2);
}
