//! The one way that each call of the native worker takes: through the hooks, to the worker or a
//! toolbox, and back through the hooks.

mod approvals;
pub mod audit;
pub mod guard;
mod hook;
mod toolbox;

use std::collections::HashMap;
use std::sync::Arc;

use ganger_context::excerpt::clip;
use ganger_context::forms::Form;
use ganger_models::ToolSpec;
use ganger_protocol::event::{Kind, ToolEnd, ToolStart};
use ganger_protocol::tools::Tool;

use self::approvals::Approvals;
use self::audit::Audit;
use self::guard::Guard;
pub use self::hook::{Decision, Hook};
pub use self::toolbox::{Effect, Offer, ToolOutput, ToolUse, Toolbox};
use crate::attempt::{Attempt, Toolset};

/// The most that the model is told of one result of a toolbox.
const MAX_OUTPUT: usize = 80 << 10;

/// What a run's caller adds to the pipeline.
pub(crate) struct Kit {
    pub(crate) toolboxes: Vec<Arc<dyn Toolbox>>,
    pub(crate) hooks: Vec<Arc<dyn Hook>>,
}

/// A tool that is offered, and who runs it.
#[derive(Clone)]
struct Route<'a> {
    offer: Offer,
    /// `None` for the worker's own.
    toolbox: Option<Arc<dyn Toolbox + 'a>>,
}

pub(crate) struct Pipeline<'a> {
    attempt: &'a Attempt<'a>,
    routes: Arc<[Route<'a>]>,
    hooks: Vec<Arc<dyn Hook + 'a>>,
    /// Whether a hook may depend on what earlier calls did.
    watched: bool,
    /// The calls that the worker has been given, by id.
    in_flight: HashMap<String, ToolUse>,
}

/// What becomes of a call.
pub(crate) enum Passage {
    ToWorker(ToolStart),
    Answered(ToolOutput),
}

impl<'a> Pipeline<'a> {
    pub(crate) async fn new(attempt: &'a Attempt<'a>, toolset: Toolset) -> Self {
        let kit = &attempt.site.resolver.kit;
        let routes: Arc<[_]> = routes(kit.toolboxes.clone(), toolset).await.into();
        let mut hooks: Vec<Arc<dyn Hook + 'a>> = kit.hooks.clone();
        let watched = !hooks.is_empty();
        // These see a call as it will run, and policy comes before a person's word.
        hooks.push(Arc::new(Guard(&attempt.reporter)));
        hooks.push(Arc::new(Approvals { attempt, routes: routes.clone() }));
        hooks.push(Arc::new(Audit(attempt.site)));
        Self { attempt, routes, hooks, watched, in_flight: HashMap::new() }
    }

    pub(crate) fn specs(&self) -> impl Iterator<Item = ToolSpec> {
        self.routes.iter().map(|route| route.offer.spec.clone())
    }

    /// Whether a call of `tool` can set out before the worker has run those that it was given.
    pub(crate) fn has_room_for(&self, tool: &str) -> bool {
        let Some(route) = route(&self.routes, tool).filter(|_| !self.in_flight.is_empty()) else {
            return true;
        };
        let mut effects =
            self.in_flight.values().map(|call| call.effect).chain([route.offer.effect]);
        route.toolbox.is_none() && (!self.watched || effects.all(|it| it == Effect::ReadOnly))
    }

    /// The worker asks for more, so it is done with what it was given.
    pub(crate) fn clear(&mut self) {
        self.in_flight.clear();
    }

    pub(crate) async fn begin(&mut self, start: ToolStart) -> Passage {
        let Some(Route { offer, toolbox }) = route(&self.routes, &start.tool) else {
            let text = format!("You have no tool named `{}`.", start.tool);
            self.attempt.reporter.emit(Kind::ToolStart(start));
            return Passage::Answered(ToolOutput::new(false, text));
        };
        let mut call = self.tool_use(start, offer.effect);
        let denial = self.before(&mut call).await;
        let ToolUse { call_id, tool, args, .. } = call.clone();
        let start = ToolStart { call_id, tool, args };
        let mut output = match (denial, toolbox) {
            (None, None) => {
                self.in_flight.insert(call.call_id.clone(), call);
                return Passage::ToWorker(start);
            }
            (None, Some(toolbox)) => {
                self.attempt.reporter.emit(Kind::ToolStart(start));
                toolbox.call(&call).await
            }
            (Some(why), _) => {
                self.attempt.reporter.emit(Kind::ToolStart(start));
                ToolOutput::new(false, format!("Denied: {why}"))
            }
        };
        output.text = clip(&output.text, MAX_OUTPUT);
        self.after(&call, &mut output).await;
        Passage::Answered(output)
    }

    /// `None` if the worker was given no such call.
    pub(crate) async fn finish(&mut self, result: &ToolEnd) -> Option<ToolOutput> {
        let call = self.in_flight.remove(&result.call_id)?;
        let mut output = ToolOutput::new(result.ok, &result.output);
        self.after(&call, &mut output).await;
        Some(output)
    }

    fn tool_use(&self, ToolStart { call_id, tool, args }: ToolStart, effect: Effect) -> ToolUse {
        let (run, origin) = (self.attempt.site.dir.id().into(), self.attempt.reporter.origin.clone());
        ToolUse { run, origin, call_id, tool, args, effect }
    }

    /// Why the call is denied, if it is.
    async fn before(&self, call: &mut ToolUse) -> Option<String> {
        for hook in &self.hooks {
            match hook.before_tool(call).await {
                Decision::Pass => {}
                Decision::Change(args) => call.args = args,
                Decision::Deny(why) => return Some(why),
            }
        }
        None
    }

    async fn after(&self, call: &ToolUse, output: &mut ToolOutput) {
        let succeeded = output.ok;
        for hook in &self.hooks {
            match succeeded {
                true => hook.after_tool(call, output).await,
                false => hook.on_tool_error(call, output).await,
            }
        }
    }
}

fn route<'r, 'a>(routes: &'r [Route<'a>], tool: &str) -> Option<&'r Route<'a>> {
    routes.iter().find(|route| route.offer.spec.name == tool)
}

async fn routes<'a>(toolboxes: Vec<Arc<dyn Toolbox + 'a>>, toolset: Toolset) -> Vec<Route<'a>> {
    let own = Tool::ALL.into_iter().filter(|&tool| toolset.has(tool));
    let mut routes: Vec<_> = own.map(|tool| Route { offer: tool.into(), toolbox: None }).collect();
    for toolbox in toolboxes {
        for offer in toolbox.tools().await {
            if toolset.admits(offer.effect) && route(&routes, &offer.spec.name).is_none() {
                routes.push(Route { offer, toolbox: Some(toolbox.clone()) });
            }
        }
    }
    routes
}

pub(crate) fn spec(Form { name, description, parameters }: Form) -> ToolSpec {
    ToolSpec { name: name.into(), description: description.into(), parameters: parameters() }
}

impl From<Tool> for Offer {
    fn from(tool: Tool) -> Self {
        let (name, description) = (tool.name().into(), tool.description().into());
        Self {
            spec: ToolSpec { name, description, parameters: tool.parameters() },
            effect: if tool.read_only() { Effect::ReadOnly } else { Effect::Confined },
        }
    }
}
