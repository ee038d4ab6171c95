use std::thread;

use ganger_testkit::*;

use super::client::Server;

/// Holds a run at its first model call.
fn held_run(project: &Project, gate: &Gate, reply: Reply) -> (Server, String) {
    project.agent([reply.after(gate), say("Done.")]);
    let server = Server::start(project, &[]);
    let id = server.create("/v1/tasks", json!({"message": PROMPT}));
    (server, format!("/v1/runs/{id}"))
}

#[test]
fn two_hundred_followers_each_get_every_event_in_order() {
    let (project, gate) = (project!(), Gate::closed());
    let writes = (0..20).map(|n| write(&format!("{n}.txt"), "x")).reduce(Reply::and).unwrap();
    let (server, run) = held_run(&project, &gate, writes);
    let followers: Vec<_> = (0..200).map(|_| server.follow(&run, "")).collect();
    gate.open();

    let read = |follower| thread::spawn(|| Vec::from_iter(follower));
    let readers: Vec<_> = followers.into_iter().map(read).collect();
    let seen: Vec<Vec<(String, Value)>> =
        readers.into_iter().map(|it| it.join().unwrap()).collect();
    let journal = project.ganger(&["show", "--json"]).all_events();
    let expected: Vec<_> = journal.into_iter().map(|it| (it.0["seq"].to_string(), it.0)).collect();
    assert!(expected.len() > 40);
    assert!(seen.iter().all(|events| *events == expected));
    assert_eq!(Vec::from_iter(server.follow(&run, "30")), expected[30..]);
}

#[test]
fn a_follower_that_stops_reading_holds_up_nobody_and_misses_nothing() {
    let (project, gate) = (project!(), Gate::closed());
    // More than the buffers of a socket hold.
    let chatter = r#"line=$(head -c 8000 /dev/zero | tr '\0' x)
        yes "{\"type\":\"message\",\"text\":\"$line\"}" | head -n 1500"#;
    project.worker("chatty", &format!("{chatter}\n{}", link_end("stop", "Done.")));
    project.agent([say("Ready.").after(&gate)]);
    let server = Server::start(&project, &[]);
    let tasks = json!([
        {"id": "first", "prompt": PROMPT},
        {"id": "flood", "prompt": PROMPT, "worker": "chatty", "needs": "first"},
    ]);
    let run = format!("/v1/runs/{}", server.create("/v1/tasks", json!({"plan": {"tasks": tasks}})));
    let (stalled, reading) = (server.follow(&run, ""), server.follow(&run, ""));
    gate.open();

    let events = reading.count();
    assert!(events > 1500);
    assert_eq!(server.get(&run)["state"], "unverified");
    assert_eq!(stalled.count(), events);
}
