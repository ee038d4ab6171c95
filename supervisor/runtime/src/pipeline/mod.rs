//! The one way that each call of the native worker takes: through the hooks, to the worker or a
//! tool of the supervisor's, and back through the hooks.

mod approvals;
mod arguments;
pub mod audit;
mod builtin;
mod commands;
mod enclosures;
mod equipment;
mod group;
pub mod guard;
mod hook;
mod image;
mod outside;
mod toolbox;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use futures_util::future::BoxFuture;
use ganger_context::system;
pub use ganger_context::{memory, mentions, secrets, skills};
pub use ganger_models::ToolSpec;
use ganger_protocol::event::{Kind, ToolEnd, ToolStart};
use ganger_protocol::excerpt::clip;
use ganger_protocol::link::Attachment;

use self::approvals::Approvals;
use self::audit::Audit;
pub(crate) use self::builtin::LOAD_SKILL;
pub(crate) use self::enclosures::Enclosure;
pub use self::equipment::Equipment;
pub(crate) use self::equipment::{Kit, spec};
use self::equipment::{Route, Runner};
pub use self::group::ProcessGroup;
use self::guard::Guard;
pub use self::hook::{Decision, Hook};
pub use self::toolbox::{Effect, Offer, ToolOutput, ToolUse, Toolbox};
use crate::attempt::{Attempt, Toolset};

/// The most that the model is told of one result of the supervisor's.
const MAX_OUTPUT: usize = 80 << 10;
const MAX_IMAGES_PER_RESULT: usize = 4;

pub(crate) struct Pipeline<'a> {
    attempt: &'a Attempt<'a>,
    kit: &'a Kit,
    pub(crate) equipment: Arc<Equipment>,
    approvals: Approvals<'a>,
    hooks: Vec<Arc<dyn Hook + 'a>>,
    /// The calls that the worker has been given, by id, each with any image that it has sent.
    in_flight: HashMap<String, (ToolUse, Option<Vec<u8>>)>,
    /// What the model is to be given before its next turn, beside the results.
    pub(crate) enclosures: Vec<Enclosure>,
    /// What the user has said during this attempt.
    steering: Vec<String>,
}

/// What becomes of a call.
pub(crate) enum Passage {
    ToWorker(ToolStart, Option<Attachment>),
    Answered(ToolOutput),
}

impl<'a> Pipeline<'a> {
    /// `hidden` are the files that the worker cannot read.
    pub(crate) async fn new(
        attempt: &'a Attempt<'a>,
        toolset: Toolset,
        hidden: &'a [PathBuf],
    ) -> Self {
        let kit = &attempt.site.resolver.kit;
        let equipment = Arc::new(kit.equip(toolset, attempt.settings, attempt.users_words()).await);
        let of_toolboxes = kit.toolboxes.iter().flat_map(|toolbox| toolbox.take_notices());
        let notices = kit.news(&equipment.notices).into_iter().chain(of_toolboxes);
        notices.for_each(|text| attempt.reporter.emit(Kind::Notice { text }));
        let approvals = Approvals { attempt, hidden };
        let mut hooks: Vec<Arc<dyn Hook + 'a>> = kit.hooks.clone();
        // These see a call as it will run, and policy comes before a person's word.
        hooks.push(Arc::new(Guard(&attempt.reporter)));
        hooks.push(Arc::new(approvals));
        hooks.push(Arc::new(Audit(attempt.site)));
        let (in_flight, enclosures, steering) = Default::default();
        Self { attempt, kit, equipment, approvals, hooks, in_flight, enclosures, steering }
    }

    /// Whether a call of `tool` can set out before the worker has run those that it was given.
    pub(crate) fn has_room_for(&self, tool: &str) -> bool {
        let Some(route) = self.equipment.route(tool).filter(|_| !self.in_flight.is_empty()) else {
            return true;
        };
        // A hook or a person may judge a call by what the calls before it did.
        let watched = !self.kit.hooks.is_empty() || self.approvals.asks_at_each_step();
        let mut effects =
            self.in_flight.values().map(|(call, _)| call.effect).chain([route.offer.effect]);
        matches!(route.runner, Runner::Worker)
            && (!watched || effects.all(|effect| effect == Effect::ReadOnly))
    }

    /// The worker asks for more, so it is done with what it was given.
    pub(crate) fn clear(&mut self) {
        self.in_flight.clear();
    }

    pub(crate) async fn begin(&mut self, mut start: ToolStart) -> Passage {
        let equipment = self.equipment.clone();
        let route = equipment.route(&start.tool);
        let mut call = self.tool_use(&start, route.map_or(Effect::ReadOnly, |it| it.offer.effect));
        let runner = match route {
            Some(route) => self.before(route, &mut call).await.map(|()| &route.runner),
            None => Err(format!("You have no tool named `{}`.", call.tool)),
        };
        start.args = call.args.clone();
        self.enclose_instructions(&call);
        let course = runner.and_then(|runner| Ok((runner, self.attachment(&call)?)));
        let hidden = self.approvals.hidden_file(&call);
        if let (Ok((Runner::Worker, attachment)), None) = (&course, &hidden) {
            self.in_flight.insert(call.call_id.clone(), (call, None));
            return Passage::ToWorker(start, attachment.clone());
        }
        self.attempt.reporter.emit(Kind::ToolStart(start));
        let remark = course.is_ok().then(|| self.remark(&call)).flatten();
        let mut output = match course {
            Err(why) => ToolOutput::new(false, why),
            Ok((Runner::Worker, _)) => approvals::reveal(&hidden.unwrap_or_default()).into(),
            Ok((Runner::Builtin(tool), _)) => self.run(*tool, &call.args).await,
            Ok((Runner::Toolbox(toolbox), _)) => toolbox.call(&call).await,
        };
        output.text = clip(&output.text, MAX_OUTPUT);
        Passage::Answered(self.after(&call, output, remark).await)
    }

    /// Keeps `file` for the result of a call that the worker is running.
    pub(crate) fn keep_image(&mut self, call_id: &str, file: Option<Vec<u8>>) {
        if let Some((_, image)) = self.in_flight.get_mut(call_id) {
            *image = file;
        }
    }

    /// `None` if the worker was given no such call.
    pub(crate) async fn finish(&mut self, result: &ToolEnd) -> Option<ToolOutput> {
        let (call, image) = self.in_flight.remove(&result.call_id)?;
        let output = ToolOutput {
            ok: result.ok,
            text: result.output.clone(),
            images: Vec::from_iter(image),
        };
        Some(self.after(&call, output, self.remark(&call)).await)
    }

    fn tool_use(&self, start: &ToolStart, effect: Effect) -> ToolUse {
        let ToolStart { call_id, tool, args } = start.clone();
        let (run, origin) =
            (self.attempt.site.dir.id().into(), self.attempt.reporter.origin.clone());
        ToolUse { run, origin, call_id, tool, args, effect }
    }

    async fn before(&self, route: &Route, call: &mut ToolUse) -> Result<(), String> {
        if let Some(parameters) = route.own_parameters() {
            parameters.fit(call)?;
        }
        for hook in &self.hooks {
            match hook.before_tool(call).await {
                Decision::Pass => {}
                Decision::Change(args) => call.args = args,
                Decision::Deny(why) => return Err(format!("Denied: {why}")),
            }
        }
        Ok(())
    }

    fn remark(&self, call: &ToolUse) -> Option<String> {
        self.equipment.route(&call.tool)?.own_parameters()?.remark(call)
    }

    async fn after(
        &mut self,
        call: &ToolUse,
        mut output: ToolOutput,
        remark: Option<String>,
    ) -> ToolOutput {
        let succeeded = output.ok;
        for hook in &self.hooks {
            match succeeded {
                true => hook.after_tool(call, &mut output).await,
                false => hook.on_tool_error(call, &mut output).await,
            }
        }
        output.text.extend(remark);
        let source = ["path", "url"].iter().find_map(|name| call.args[name].as_str());
        for file in std::mem::take(&mut output.images).into_iter().take(MAX_IMAGES_PER_RESULT) {
            match image::prepare(source.unwrap_or(&call.tool), file).await {
                Ok(image) => self.enclosures.push(Enclosure::Image(image)),
                Err(why) => output.text += &format!("\nThe image cannot be shown: {why}"),
            }
        }
        output
    }

    fn enclose_instructions(&mut self, call: &ToolUse) {
        let Some(path) = call.args["path"].as_str() else { return };
        let mut notices = Vec::new();
        let found = system::nested(self.attempt.site.project(), Path::new(path), &mut notices);
        self.kit.news(&notices).into_iter().for_each(|text| self.notice(text));
        self.enclosures.extend(found.into_iter().map(Enclosure::Once));
    }
}
