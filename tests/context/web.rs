use super::*;

fn fetch(url: &str) -> Reply {
    call("web_fetch", json!({"url": url}))
}

#[test]
fn a_fetch_reaches_only_what_the_user_allowed() {
    let (project, allowed, other) = (project!(), Decoy::start(), Decoy::start());
    let file = format!("file://{}", project.home.path(SECRET_FILES[0]));
    let net = format!("--allow-net=localhost:{}", allowed.port);

    let steps = [fetch(&other.url()), fetch(&file), fetch(&allowed.url())];
    let (run, last) = work(&project, PROMPT, &[&net], steps);

    assert_eq!((last.first_heard(SECRET), other.visits().len()), (Some(3), 0));
    let allow = format!("--allow-net localhost:{}", other.port);
    run.event(json!({"type": "denied", "what": "net", "allow": allow}));
}

#[test]
fn with_no_way_out_the_web_is_not_offered() {
    let (_, last) = work(&project!(), PROMPT, &[], []);
    assert_lacks!(last.tools.join(" "), "web_", "ask_user");
}

#[test]
fn naming_a_search_engine_opens_it_to_searches_alone() {
    let (project, engine) = (project!(), Decoy::start());
    let steps = [call("web_search", json!({"query": "green tea"})), fetch(&engine.url())];
    let (_, last) = work(&project, PROMPT, &["--web-search", &engine.url()], steps);
    let [visit] = &engine.visits()[..] else { panic!("{:?}", engine.visits()) };
    assert_contains!(visit, "GET /search?format=json&q=green+tea ");
    assert_contains!(last.results()[0], "did not answer in JSON");
    project.ask(&["--web-search", "bing"]).refused(&["`web-search` must be"]);
}
