//! A user of the library, with the real binary as launcher.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ganger_protocol::event::{Event, Kind, RunEnd};
use ganger_runtime::thread::{Footing, Style, Thread};
use ganger_runtime::{Context, Host, Observer, Operator, Request, Run, Runtime};
use ganger_testkit::*;

pub(crate) struct Seat {
    pub(crate) runtime: Runtime,
    pub(crate) context: Context,
    events: Arc<Mutex<Vec<Event>>>,
}

impl Seat {
    /// The project must have its model by now.
    pub(crate) fn at(project: &Project) -> Self {
        Self::new(project.dir.clone(), |name| project.env(name))
    }

    pub(super) fn new(project: PathBuf, variable: impl Fn(&str) -> Option<String>) -> Self {
        let needed = |name| variable(name).unwrap();
        let env = ["PATH", "HOME", "GANGER_API_KEY"].map(|name| (name.into(), needed(name)));
        let runtime = Runtime::new(Host {
            binary: env!("CARGO_BIN_EXE_ganger").into(),
            state: needed("GANGER_HOME").into(),
            config: needed("GANGER_HOME").into(),
            home: needed("HOME").into(),
            env: BTreeMap::from(env),
        });
        let context = Context { project, ..Context::default() };
        Self { runtime, context, events: Arc::default() }
            .with("model", json!(needed("GANGER_MODEL")))
            .with("base-url", json!(needed("GANGER_BASE_URL")))
            .with("sandbox", json!(variable("GANGER_SANDBOX").unwrap_or("auto".into())))
    }

    pub(super) fn with(mut self, setting: &str, value: Value) -> Self {
        self.context.settings.set(setting, &value, &[]).unwrap();
        self
    }

    pub(super) fn attended(mut self, attend: impl Fn(Request) + Send + Sync + 'static) -> Self {
        self.context.operator = Some(Operator::new(move |_, request| attend(request)));
        self
    }

    pub(super) fn thread(&self, footing: Footing) -> Thread {
        Thread::new(&self.runtime, &self.context.project, footing)
    }

    pub(super) fn latest(&self, footing: Footing) -> Result<Thread, ganger_runtime::Error> {
        Thread::open(&self.runtime, &self.context.project, None, footing)
    }

    pub(super) fn observer(&self) -> impl Observer {
        let events = self.events.clone();
        move |event: &Event, _: &str| events.lock().unwrap().push(event.clone())
    }

    pub(super) async fn start(&self, thread: &Thread, style: Style, text: &str) -> Run {
        thread.turn(text, style, self.context.clone(), self.observer()).await.unwrap()
    }

    pub(super) async fn turn(&self, thread: &Thread, style: Style, text: &str) -> RunEnd {
        self.start(thread, style, text).await.finish().await.end
    }

    /// A ReAct turn that has to succeed.
    pub(super) async fn say(&self, thread: &Thread, text: &str) -> RunEnd {
        let end = self.turn(thread, Style::React, text).await;
        assert!(end.judgement.verdict.succeeded(), "{end:?}");
        end
    }

    /// A turn that is cancelled as soon as `ready` holds.
    pub(super) async fn interrupt(&self, run: Run, ready: impl Fn() -> bool) -> RunEnd {
        let control = run.control();
        let cancel = async {
            until("the moment to interrupt", ready).await;
            control.cancel();
        };
        tokio::join!(run.finish(), cancel).0.end
    }

    pub(super) fn kinds(&self) -> Vec<Kind> {
        self.events.lock().unwrap().iter().map(|event| event.kind.clone()).collect()
    }

    /// What the latest call of a tool gave.
    pub(super) fn output(&self) -> String {
        let output = |kind| if let Kind::ToolEnd(end) = kind { Some(end.output) } else { None };
        self.kinds().into_iter().rev().find_map(output).unwrap()
    }
}

/// `None` on a machine that cannot work in place.
pub(super) fn with_namespaces() -> Option<Project> {
    project!().in_tier(Tier::Namespaces)
}

/// Like [`wait_until`], but runs go on meanwhile.
pub(super) async fn until(what: &str, happened: impl Fn() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
