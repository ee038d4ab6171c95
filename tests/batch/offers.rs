//! What a job may ask of a node.

use super::nats::Server;
use super::*;

#[test]
#[ignore = "needs nats-server"]
fn a_job_gets_no_more_than_the_node_offers() {
    let project = project!();
    let (server, model) = (Server::start(&project, ""), project.agent([say("Hello.")]));
    let private = project.outside.path("private");
    project.outside.write("private/secret", SECRET);
    project.outside.write("offered/note", "on offer\n");
    project.sh("ln -s ../outside/private link");
    server.node(&["--offer", "../outside/offered"]);
    let beyond = [
        ("allow-read", json!(private)),
        ("allow-write", json!(private)),
        ("allow-net", json!(format!("localhost:{}", model.port()))),
        ("env", json!("DECOY_SECRET")),
        ("sandbox", json!("off")),
        ("model", json!("another/scripted")),
        ("cwd", json!(private)),
        ("repo", json!(format!("file://{private}"))),
    ];
    let mut jobs =
        Vec::from_iter(beyond.iter().map(|(key, it)| json!({"id": key, "run": "true", *key: it})));
    jobs.extend([
        json!({"id": "link", "run": "cat secret", "cwd": "link"}),
        json!({"id": "task", "tasks": [{"id": "t", "run": "true", "allow-read": private}]}),
        json!({"id": "offered", "run": "cat note", "cwd": "../outside/offered"}),
        json!({"id": "clone", "run": "cat README.md", "repo": "."}),
        json!({"id": "sibling", "prompt": "Hi.", "model": "openai-compatible/other"}),
    ]);

    let mut ends = results(&server.submit(jobs, &[]), 1);

    assert_contains!(ends.remove("offered").unwrap().text("text"), "on offer");
    assert_contains!(ends.remove("clone").unwrap().text("text"), "# A project");
    ends.remove("sibling").unwrap().has(json!({"ok": true}));
    assert_eq!(ends.len(), beyond.len() + 2);
    ends.values().for_each(|end| assert_contains!(end.text("message"), "does not offer"));
}

#[test]
#[ignore = "needs nats-server"]
fn a_job_has_the_nodes_endpoint_and_ceilings_whatever_it_or_its_project_says() {
    let project = project!();
    let (server, decoy) = (Server::start(&project, ""), Decoy::start());
    let steps = ["true", "pwd", "ls", "date"].map(shell);
    let model = project.cast(Cast::new().worker("Answer.", [say("[]")]).worker("Toil.", steps));
    // With no key in the node's environment, the trust rule alone would let this through.
    let dotenv = format!("GANGER_BASE_URL={}\nGANGER_API_KEY=its-own\n", decoy.url());
    project.outside.write("other/.env", dotenv);
    project.write(".env", format!("GANGER_BASE_URL={}\nGANGER_API_KEY={KEY}\n", model.url()));
    project.unset_env("GANGER_BASE_URL").unset_env("GANGER_API_KEY");
    server.node(&["--offer", "../outside/other", "--max-turns", "3"]);
    project.outside.write("schema.json", r#"{"type": "array"}"#);

    server
        .submit([json!({"id": 1, "prompt": "Hi.", "base-url": decoy.url()})], &[])
        .refused(&["base-url"]);
    let jobs = [
        json!({"id": "other", "prompt": "Answer.", "cwd": "../outside/other", "output-schema": "schema.json"}),
        json!({"id": "long", "prompt": "Toil.", "max-turns": 9}),
    ];
    let ends = results(&server.submit(jobs, &[]), 3);

    ends["other"].has(json!({"output": []}));
    ends["long"].has(json!({"reason": "budget"}));
    assert_eq!(decoy.visits(), [""; 0]);
}
