//! A batch on several nodes, while things break.

use super::nats::Server;
use super::*;

#[test]
#[ignore = "needs nats-server"]
fn each_job_gets_one_result_though_a_node_dies_and_the_server_restarts() {
    let project = project!();
    let (board, mut server) = (Board::new(&project), Server::start(&project, ""));
    let nodes = [(); 3].map(|()| server.node(&["--jobs", "2"]));
    let ids = Vec::from_iter((10..30).map(|n| n.to_string()));
    let command = format!("{}; {}; echo > made", board.posting("started"), board.awaiting("go"));
    let batch = server.submit(ids.iter().map(|id| json!({"id": id, "run": command})), &[]);
    batch.wait_until("every node to be busy", || board.count("started") == 6);

    nodes[0].kill();
    server.restart();
    board.post("go");

    let ends = results(&batch, 0);
    assert!(ends.values().all(|end| end.matches(&json!({"changed": ["made"]}))));
    assert_eq!((Vec::from_iter(ends.into_keys()), recorded(&project)), (ids.clone(), ids));
    assert!(board.count("started") >= 22, "the dead node's jobs ran again");
}

#[test]
#[ignore = "needs nats-server"]
fn a_long_job_keeps_its_lease_and_a_large_job_and_patch_get_through() {
    let project = project!();
    let (board, server) = (Board::new(&project), Server::start(&project, "max_payload: 64KB"));
    let _nodes = [server.node(&[]), server.node(&[])];
    let padding = "x".repeat(100_000);
    let command = format!("{}; sleep 17; seq 500000 > big # {padding}", board.posting("started"));

    let batch = server.submit([json!({"id": 7, "run": command, "meta": [1]})], &[]);

    apply(&project, results(&batch, 0)["7"].has(json!({"id": 7, "meta": [1]})));
    assert!(project.read("big") == project.sh("seq 500000"));
    assert_eq!(board.count("started"), 1);
}

#[test]
#[ignore = "needs nats-server"]
fn a_submitter_that_was_killed_collects_what_was_done_meanwhile() {
    let project = project!();
    let (board, server) = (Board::new(&project), Server::start(&project, ""));
    let node = server.node(&[]);
    let command = format!("{}; {}", board.posting("started"), board.awaiting("go"));
    let jobs = ["a", "b", "c"].map(|id| json!({"id": id, "run": command}));
    let first = server.submit(jobs.clone(), &["--jobs", "2"]);
    first.wait_until("two jobs", || board.count("started") == 2);
    first.kill();
    board.post("go");
    node.wait_until("both to end", || node.stderr().matches("unverified").count() == 2);

    server.submit(jobs, &[]).ok();

    assert_eq!(recorded(&project), ["a", "b", "c"]);
    assert_eq!(board.count("started"), 3);
}

#[test]
#[ignore = "needs nats-server"]
fn nobody_waits_for_jobs_that_the_server_has_lost() {
    let project = project!();
    let (board, mut server) = (Board::new(&project), Server::start(&project, ""));
    let node = server.node(&[]);
    let jobs =
        [json!({"id": "a", "run": format!("{} || {}", board.checking("go"), project.sleeper())})];
    let first = server.submit(jobs.clone(), &[]);
    first.wait_until("the job", || project.sleeping() == 1);
    first.kill();

    server.lose_everything();

    assert_eq!(node.status(), 1);
    board.post("go");
    server.node(&[]);
    assert_eq!(results(&server.submit(jobs, &[]), 0).len(), 1);
}

#[test]
#[ignore = "needs nats-server"]
fn a_cancelled_batch_stops_its_jobs_and_a_stopped_node_gives_its_own_back() {
    let project = project!();
    let (board, server) = (Board::new(&project), Server::start(&project, ""));
    let node = server.node(&["--jobs", "1"]);
    let command =
        format!("{}; {} || {}", board.posting("started"), board.checking("go"), project.sleeper());
    let jobs = ["a", "b"].map(|id| json!({"id": id, "run": command}));
    let first = server.submit(jobs.clone(), &[]);
    first.wait_until("a job", || project.sleeping() == 1);

    results(first.signal(Signal::SIGINT), 130)["a"].has(json!({"verdict": "cancelled"}));
    assert_eq!((project.sleeping(), board.count("started")), (0, 1));

    let second = server.submit(jobs, &[]);
    second.wait_until("a job", || project.sleeping() == 1);
    assert_eq!(node.signal(Signal::SIGTERM).status(), 143);
    board.post("go");
    server.node(&[]);
    assert_eq!(results(&second, 0).len(), 2);
}

#[test]
#[ignore = "needs nats-server"]
fn the_budget_holds_across_nodes_even_when_one_dies() {
    let project = project!();
    let server = Server::start(&project, "");
    let gate = Gate::closed();
    let held = gate.clone();
    let model = project.model(move |request| {
        let output = request.output_limit().unwrap().min(4_000);
        let reply = shell(&format!("echo {}", request.turn)).usage(1_000, output);
        if request.turn == 5 { reply.after(&held) } else { reply }
    });
    let nodes = [(); 2].map(|()| server.node(&["--jobs", "1"]));
    let jobs = (0..2).map(|n| json!({"id": n, "prompt": "Keep going."}));
    let batch = server.submit(jobs, &["--max-tokens", "100000"]);
    batch.wait_until("both jobs to be well under way", || gate.arrived() == 2);

    nodes[0].kill();
    gate.open();

    let ends = results(&batch, 3);
    assert!((70_000..=100_000).contains(&spent(&model)), "{}", spent(&model));
    assert_eq!(ends.values().filter(|end| end.0["usage"]["estimated"] == true).count(), 1);
}

#[test]
#[ignore = "needs nats-server"]
fn what_a_node_spent_before_it_was_restarted_counts_once() {
    // Under a budget, the share of 50,000 stands for the first turn.
    for (flags, input) in [(&[][..], 800), (&["--max-tokens", "200000"], 50_100)] {
        let project = project!();
        let server = Server::start(&project, "");
        project.agent([shell(&project.sleeper()).usage(700, 7), say("Done.").usage(100, 1)]);
        let node = server.node_in("node", &[]);
        let batch =
            server.submit([json!({"id": "a", "prompt": "Work.", "max-tokens": 50_000})], flags);
        batch.wait_until("the command", || project.sleeping() == 1);

        node.kill();
        server.node_in("node", &[]);

        assert_eq!(results(&batch, 0)["a"].0["usage"]["input"], input);
        if flags.is_empty() {
            assert_contains!(batch.stderr(), "800 tokens in");
        }
    }
}

#[test]
#[ignore = "needs nats-server"]
fn a_node_with_a_bad_key_stops_the_batch() {
    let project = project!();
    let server = Server::start(&project, "");
    project.model(|_| http_error(401, "bad key"));
    let node = server.node(&[]);
    let jobs = || (0..4).map(|n| json!({"id": n, "prompt": "Hello."}));

    assert_eq!(results(&server.submit(jobs(), &["--jobs", "1"]), 1).len(), 1);

    node.signal(Signal::SIGTERM).status();
    project.agent([say("Hello.")]);
    server.node(&[]);
    assert_eq!(results(&server.submit(jobs(), &[]), 0).len(), 4);
}

#[test]
#[ignore = "needs nats-server and openssl"]
fn a_server_may_ask_for_tls_and_a_password() {
    let project = project!();
    project.sh(
        "cd ../outside; new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
         $new -subj /CN=authority -keyout ca.key -out ca.pem &&
         $new -subj /CN=queue -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key \
              -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    );
    let [ca, cert, key] = ["ca.pem", "cert.pem", "key.pem"].map(|name| project.outside.path(name));
    let tls =
        format!("tls {{ cert_file: {cert:?}, key_file: {key:?}, ca_file: {ca:?}, verify: true }}");
    let server = Server::start(
        &project,
        &format!("{tls}\nauthorization {{ user: me, password: \"p@ss\" }}"),
    );
    let jobs = || [json!({"id": 1, "run": "env"})];
    let login = |password| server.url().replace("nats://", &format!("tls://me:{password}@"));

    start(&project, jobs(), &["--queue", &login("p%40ss")]).refused(&["certificate"]);
    project.set_env("NATS_CA", &ca).set_env("NATS_CERT", &cert).set_env("NATS_KEY", &key);
    let wrong = start(&project, jobs(), &["--queue", &login("guess")]);
    wrong.refused(&["authorization"]);
    assert_lacks!(wrong.stderr(), "guess");

    project.set_env("NATS_USER", "me").set_env("NATS_PASSWORD", "p@ss");
    server.node(&[]);
    project.unset_env("NATS_PASSWORD");
    assert_lacks!(start(&project, jobs(), &["--queue", &login("p%40ss")]).ok(), "p@ss");
}
