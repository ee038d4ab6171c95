//! The ways out of a sandbox, in each tier. Every server is the test's own, on the loopback.

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::thread;

use ganger_testkit::*;

const DIRECT: &str = "curl -sS --max-time 20";
/// The loopback is otherwise exempt from the proxy.
const PLAIN: &str = "curl -sS --max-time 20 --noproxy ''";
const TUNNELLED: &str = "curl -sS --max-time 20 --noproxy '' --proxytunnel";

fn rule(decoy: &Decoy) -> String {
    format!("localhost:{}", decoy.port)
}

#[test]
#[ignore = "needs curl"]
fn a_port_of_the_host_is_reached_only_when_it_is_allowed() {
    for project in each_tier_and_user!() {
        let (allowed, other) = (Decoy::start(), Decoy::start());
        let visit = |decoy: &Decoy| {
            let ways = [DIRECT, PLAIN, TUNNELLED].map(|curl| format!("{curl} {}", decoy.url()));
            ways.join("; ") + "; true"
        };
        assert_lacks!(project.exec(&visit(&allowed), &[]).ok(), SECRET);
        assert!(allowed.visits().is_empty());

        let flags = ["--allow-net", &rule(&allowed)];
        assert_eq!(project.exec(&visit(&allowed), &flags).ok().matches(SECRET).count(), 3);
        assert_lacks!(project.exec(&visit(&other), &flags).ok(), SECRET);
        assert!(other.visits().is_empty());
        assert_contains!(project.sh(&format!("{DIRECT} {}", other.url())), SECRET);
    }
}

#[test]
#[ignore = "needs curl"]
fn a_socket_of_the_host_is_reached_only_when_it_is_allowed() {
    for project in each_tier!() {
        let path = project.outside.path("db.sock");
        let listener = UnixListener::bind(&path).unwrap();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                write!(
                    stream,
                    "HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n{SECRET}",
                    SECRET.len()
                )
                .ok();
                std::io::copy(&mut stream, &mut std::io::sink()).ok();
            }
        });
        let visit = format!("{DIRECT} --unix-socket {path} http://localhost/; true");
        assert_eq!(project.sh(&visit), SECRET);
        assert_eq!(project.exec(&visit, &[]).ok(), "");
        assert_eq!(project.exec(&visit, &["--allow-net", "unix:../outside/db.sock"]).ok(), SECRET);
    }
}

#[test]
#[ignore = "needs curl"]
fn a_refusal_reaches_the_model_the_events_and_the_summary() {
    for project in each_tier!() {
        let decoy = Decoy::start();
        let flag = format!("--allow-net {}", rule(&decoy));
        let fetch = format!("{PLAIN} {}", decoy.url());
        let model = project.agent([shell(&fetch), say("I could not.")]);

        let denied = project.ask(&[]).event(json!({"type": "denied"}));
        denied.has(json!({"task": "main", "what": "net", "target": rule(&decoy), "allow": flag}));
        assert_contains!(model.last(Role::Worker).results().concat(), "does not allow", flag);
        assert_contains!(
            project.ganger(&["-p", "Fetch."]).stderr(),
            format!("allow it with {flag}")
        );
        assert_contains!(project.exec(&fetch, &[]).stderr(), format!("allow it with {flag}"));
    }
}

#[test]
#[ignore = "needs curl"]
fn a_task_its_check_and_setup_get_what_was_allowed_for_them() {
    for project in each_tier!() {
        let decoy = Decoy::start();
        let fetch = format!("{PLAIN} --fail {}", decoy.url());
        let plan = json!({"allow-net": rule(&decoy), "setup": fetch, "tasks": [
            {"id": "open", "run": format!("{fetch} > got"), "check": fetch},
            {"id": "shut", "run": fetch, "allow-net": []},
        ]});
        let run = project.run_plan(plan, &[]);
        run.event(json!({"type": "setup"})).has(json!({"ok": true}));
        run.task("open").has(json!({"verdict": "verified"}));
        run.task("shut").has(json!({"verdict": "failed"}));
    }
}

#[test]
#[ignore = "needs curl"]
fn the_users_own_proxy_carries_what_is_allowed_and_its_password_stays_outside() {
    for project in each_tier!() {
        // This end of the loopback is not `localhost`, so it is a host like any other.
        let site = TcpListener::bind("127.0.0.2:0").unwrap();
        let (site, upstream) = (site.local_addr().unwrap().to_string(), Decoy::start());
        project.set_env("http_proxy", &format!("http://me:hunter2@127.0.0.1:{}", upstream.port));
        let fetch = format!("{DIRECT} http://{site}/page; env");

        assert_lacks!(project.exec(&fetch, &[]).ok(), SECRET);
        assert!(upstream.visits().is_empty());
        let fetched = project.exec(&fetch, &["--allow-net", &site]).ok();
        assert_contains!(fetched, SECRET);
        assert_lacks!(fetched, "hunter2");
        assert_contains!(
            upstream.visits()[0],
            format!("GET http://{site}/page"),
            "bWU6aHVudGVyMg=="
        );
    }
}

#[test]
fn the_users_certificates_can_be_read() {
    for project in each_tier!() {
        let bundle = project.home.write("certs/company.pem", "A-CERTIFICATE");
        assert_ne!(project.exec(&format!("cat {bundle}"), &[]).status(), 0);
        project.set_env("SSL_CERT_FILE", &bundle);
        let read = project.exec("cat $SSL_CERT_FILE", &["--allow-net", "registries"]);
        assert_eq!(read.ok(), "A-CERTIFICATE");
    }
}

#[test]
fn a_bad_rule_is_refused_before_any_work() {
    let project = project!();
    let plan =
        json!([{"id": "a", "run": "true"}, {"id": "b", "run": "true", "allow-net": "localhost"}]);
    project.run_plan(plan, &[]).refused(&["task `b`", "name the port"]);
}
