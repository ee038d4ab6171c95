//! What a run asks of the user: an approval, an answer, a plan's review, or more budget.

use ganger_protocol::event::{Origin, ToolStart};
use ganger_protocol::plan::{Plan, TaskId};
use ganger_protocol::usage::Usage;
use ganger_runtime::{Access, Approval, PlanReview, Reply};

use super::input::keys::Key;
use super::surface::Manner;
use super::view::plan::{self, Prompts};
use super::view::wrap::hanging;
use super::view::{calls, markdown};
use crate::screen::{Look, Tone, text};

/// Dropping it says no.
pub(super) struct Dialog {
    pub(super) origin: Origin,
    pub(super) matter: Matter,
    pub(super) is_shown: bool,
}

pub(super) enum Matter {
    Approve(Box<Access>, Reply<Approval>),
    Question(String, Reply<String>),
    Review(Box<Plan>, Reply<PlanReview>),
    /// A review whose wish is being typed.
    Amend(Reply<PlanReview>),
    Extend(Usage, Reply<bool>),
}

impl Dialog {
    pub(super) fn task(&self) -> Option<&TaskId> {
        self.origin.task.as_ref()
    }

    pub(super) fn is_withdrawn(&self) -> bool {
        match &self.matter {
            Matter::Approve(_, reply) => reply.is_withdrawn(),
            Matter::Question(_, reply) => reply.is_withdrawn(),
            Matter::Review(_, reply) | Matter::Amend(reply) => reply.is_withdrawn(),
            Matter::Extend(_, reply) => reply.is_withdrawn(),
        }
    }

    /// For the scrollback, so that nothing which is to be approved is cut.
    pub(super) fn lines(&self, look: Look) -> Vec<String> {
        let who = match self.task() {
            Some(task) if *task == TaskId::main() => "The agent".to_owned(),
            Some(task) => format!("Task {task}"),
            None => "The planner".to_owned(),
        };
        let (title, body) = match &self.matter {
            Matter::Review(plan, _) => return plan::lines(look, plan, Prompts::Folded),
            Matter::Amend(_) => return Vec::new(),
            Matter::Question(question, _) => {
                (format!("{who} asks:"), markdown::render(look, question))
            }
            Matter::Extend(spent, _) => {
                (format!("A budget has run out, after {}.", text::usage(spent)), Vec::new())
            }
            Matter::Approve(access, _) => {
                let (wish, detail) = wish(look, access);
                (format!("{who} wants to {wish}"), detail)
            }
        };
        [vec![String::new()], hanging(look, (Tone::Warning, "? "), (Tone::Strong, &title)), body]
            .concat()
    }

    /// Choices are digits, with which a message that is being begun hardly ever starts.
    pub(super) fn keys(&self, manner: Manner) -> String {
        let (yes, no) = match &self.matter {
            Matter::Approve(access, _) if matches!(**access, Access::Host(_)) => {
                ("2 allow for this run · 3 for this project", "deny")
            }
            Matter::Approve(access, _) if matches!(**access, Access::Sensitive { .. }) => {
                ("1 allow once", "deny")
            }
            Matter::Approve(..) => ("1 allow once · 2 for this run · 3 for this project", "deny"),
            Matter::Question(..) => ("Type the answer", "decline"),
            Matter::Review(..) if manner == Manner::Plain => {
                ("Enter run · type what to amend", "cancel")
            }
            Matter::Review(..) => ("Enter run · Ctrl+O expand · i amend", "cancel"),
            Matter::Amend(_) => ("Type what should change in the plan", "cancel"),
            Matter::Extend(..) => ("1 allow as much again", "pause"),
        };
        format!("{yes} · {} {no}", if manner == Manner::Plain { "Ctrl+C" } else { "Esc" })
    }

    /// A key, with nothing typed before it. Gives the dialog back unless that settles it.
    pub(super) fn press(self, key: &Key) -> Result<&'static str, Self> {
        let matter = match (self.matter, key) {
            (Matter::Approve(access, reply), Key::Char(choice @ '1'..='3'))
                if *choice == '1' || !matches!(*access, Access::Sensitive { .. }) =>
            {
                let (approval, said) = match choice {
                    '1' => (Approval::Once, "allowed"),
                    '2' => (Approval::ForRun, "allowed for this run"),
                    _ => (Approval::ForProject, "allowed for this project"),
                };
                reply.send(approval);
                return Ok(said);
            }
            (Matter::Extend(_, reply), Key::Char('1')) => {
                reply.send(true);
                return Ok("extended");
            }
            (Matter::Review(_, reply), Key::Enter) => {
                reply.send(PlanReview::Run);
                return Ok("accepted");
            }
            (matter, _) => matter,
        };
        Err(Self { matter, ..self })
    }

    /// Gives the dialog back if words do not answer it.
    pub(super) fn answer(self, words: &str) -> Option<Self> {
        match self.matter {
            Matter::Question(_, reply) => reply.send(words.to_owned()),
            Matter::Review(_, reply) | Matter::Amend(reply) => {
                reply.send(PlanReview::Amend(words.to_owned()))
            }
            Matter::Approve(..) | Matter::Extend(..) => return Some(self),
        }
        None
    }

    pub(super) fn into_amendment(self) -> Self {
        match self.matter {
            Matter::Review(_, reply) => Self { matter: Matter::Amend(reply), ..self },
            _ => self,
        }
    }
}

fn wish(look: Look, access: &Access) -> (String, Vec<String>) {
    let whole = |marker, text: &str| hanging(look, (Tone::Faint, marker), (Tone::Plain, text));
    let (tool, args) = match access {
        Access::Host(host) => return (format!("reach {host}"), Vec::new()),
        Access::File(path) => {
            return (format!("read the hidden file {}", path.display()), Vec::new());
        }
        // Any of its arguments may matter, whatever they are called.
        Access::Tool { tool, args } | Access::Sensitive { tool, args } => {
            return (format!("call {tool} outside the sandbox:"), whole("  ", &args.to_string()));
        }
        Access::Step { tool, args } => (tool, args),
    };
    let call = ToolStart { call_id: String::new(), tool: tool.clone(), args: args.clone() };
    match (args["command"].as_str(), calls::change(look, &call)) {
        (Some(command), _) => ("run a command:".into(), whole("  $ ", command)),
        (None, change) if change.is_empty() => {
            (format!("call {tool}:"), whole("  ", &args.to_string()))
        }
        (None, change) => (format!("{}:", text::call(&call)), change),
    }
}
