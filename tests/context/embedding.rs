//! A program that embeds the runtime, with a toolbox, a hook and an operator of its own.

use std::sync::Mutex;

use ganger_runtime::pipeline::*;
use ganger_runtime::{Access, Approval, Context, Host, Operator, Order, Oversight, Runtime};

use super::*;

/// A runtime on the project's own folders, and its bare context.
pub(crate) fn embed(project: &Project) -> (Runtime, Context) {
    let variables = ["PATH", "GANGER_API_KEY"].map(|it| Some((it.into(), project.env(it)?)));
    let folder = |folder: &Folder| std::fs::canonicalize(folder.path("")).unwrap();
    let runtime = Runtime::new(Host {
        binary: project.binary(),
        state: folder(&project.state),
        config: folder(&project.state),
        home: folder(&project.home),
        env: variables.into_iter().flatten().collect(),
    });
    (runtime, Context { project: folder(project), ..Context::default() })
}

fn ask(project: &Project, model: &Model, flags: Value, prompt: &str, context: Context) {
    let (runtime, Context { project, .. }) = embed(project);
    let settings =
        json!({"model": "openai-compatible/m", "base-url": model.url(), "review": false});
    let [settings, flags] = [settings, flags].map(|it| serde_json::from_value(it).unwrap());
    let context = Context { project, settings, flags, ..context };
    let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let outcome = tokio.block_on(async {
        let run = runtime.start(Order::Ask(prompt.into()), context, |_: &_, _: &_| {}).await;
        run.unwrap().finish().await
    });
    assert!(outcome.end.judgement.verdict.succeeded(), "{outcome:?}");
}

/// Approves what does not say `refuse`, and answers every question with `Blue.`
fn operator() -> (Operator, Arc<Mutex<Vec<Access>>>) {
    let asked = Arc::<Mutex<Vec<_>>>::default();
    let log = asked.clone();
    let operator = Operator::new(move |_, request| match request {
        ganger_runtime::Request::Approve(access, reply) => {
            let refused = format!("{access:?}").contains("refuse");
            log.lock().unwrap().push(access);
            reply.send(if refused { Approval::Deny } else { Approval::Once });
        }
        ganger_runtime::Request::Question(_, reply) => reply.send("Blue.".into()),
        _ => {}
    });
    (operator, asked)
}

/// Has the tool `post`, and notes each call that it runs and each result that it sees.
#[derive(Default)]
struct Mailroom(Mutex<Vec<String>>);

impl Toolbox for Mailroom {
    fn tools(&self) -> BoxFuture<'_, Vec<Offer>> {
        let parameters = json!({"type": "object"});
        let spec = ToolSpec { name: "post".into(), description: "Post it.".into(), parameters };
        Box::pin(async { vec![Offer { spec, effect: Effect::Outside }] })
    }

    fn call<'a>(&'a self, call: &'a ToolUse) -> BoxFuture<'a, ToolOutput> {
        self.0.lock().unwrap().push(format!("posting {}", call.args["to"]));
        Box::pin(async { ToolOutput::new(true, "Posted.") })
    }
}

impl Hook for Mailroom {
    fn after_tool<'a>(&'a self, _: &'a ToolUse, output: &'a mut ToolOutput) -> BoxFuture<'a, ()> {
        Box::pin(async { self.0.lock().unwrap().push(output.text.trim().into()) })
    }
}

#[test]
fn a_toolboxs_calls_keep_their_place_and_need_an_approval_to_act_outside() {
    let attended = ["one", "posting \"Ada\"", "Posted.", "two"];
    for (operator, seen) in [(Some(operator().0), &attended[..]), (None, &["one", "two"])] {
        let (project, room) = (project!(), Arc::new(Mailroom::default()));
        let post = |to| call("post", json!({"to": to}));
        let model = project
            .agent([shell("echo one").and(post("Ada")).and(post("refuse")).and(shell("echo two"))]);
        let (toolboxes, hooks) = (vec![room.clone() as _], vec![room.clone() as _]);
        let context = Context { toolboxes, hooks, operator, ..Context::default() };
        ask(&project, &model, json!({}), PROMPT, context);
        assert_eq!(*room.0.lock().unwrap(), seen);
    }
}

#[test]
fn an_operator_answers_questions_and_is_asked_about_each_step_that_policy_allows() {
    let (project, (operator, asked)) = (project!(), operator());
    operator.set_oversight(Oversight::Always);
    let model = project.agent([
        call("ask_user", json!({"question": "Which colour?"})),
        read("README.md").and(shell("sudo --version")),
        write("refuse.txt", "").and(write("fine.txt", "")),
    ]);
    let context = Context { operator: Some(operator), ..Context::default() };
    ask(&project, &model, json!({}), PROMPT, context);

    assert_eq!(model.last(Role::Worker).results()[0], "Blue.");
    assert!(matches!(asked.lock().unwrap()[..], [Access::Step { .. }, Access::Step { .. }]));
    assert_eq!((project.has("refuse.txt"), project.has("fine.txt")), (false, true));
}

#[test]
fn the_first_request_is_under_8_kb_with_every_tool_on_offer() {
    for wire in ["chat", "messages", "responses"] {
        let project = project!();
        project.state.write("skills/tea/SKILL.md", skill("tea", ""));
        let model = project.agent([]);
        let context = Context { operator: Some(operator().0), ..Context::default() };
        ask(&project, &model, json!({"wire": wire}), PROMPT, context);

        let first = model.last(Role::Worker);
        let tools = first.tools.join(" ");
        assert_contains!(tools, "web_search", "web_fetch", "save_memory", "ask_user", "copy_skill");
        assert!(first.size < 8000, "{} bytes on {wire}", first.size);
    }
}
