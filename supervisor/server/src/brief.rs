//! The work that a request asks for, kept within what the server was started with.

use ganger_protocol::plan::Plan;
use ganger_protocol::settings::{Risk, Settings};
use ganger_runtime::{Context, Order, excess};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{Error, Service, standards};

#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mode {
    /// One agent.
    #[default]
    React,
    /// A model plans tasks, and workers do them.
    Plan,
    /// Like `plan`, with a reviewer on every task.
    Team,
}

/// A `message` with its `mode`, or a whole `plan`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Brief {
    #[serde(alias = "prompt")]
    message: Option<String>,
    #[serde(default)]
    mode: Mode,
    /// As in a plan file.
    #[schemars(with = "Option<Map<String, Value>>")]
    plan: Option<Plan>,
    /// By their names in a config file.
    #[serde(default)]
    #[schemars(with = "Map<String, Value>")]
    settings: Settings,
}

impl Brief {
    pub(crate) fn into_work(mut self, service: &Service) -> Result<(Order, Context), Error> {
        let order = match (self.message.filter(|text| !text.trim().is_empty()), self.plan) {
            (Some(goal), None) => match self.mode {
                Mode::React => Order::Ask(goal),
                Mode::Plan => Order::Plan { goal, team: false },
                Mode::Team => Order::Plan { goal, team: true },
            },
            (None, Some(plan)) => {
                let of_tasks = plan.tasks.iter().map(|task| &task.settings);
                of_tasks.chain([&plan.settings]).try_for_each(|asked| service.allows(asked))?;
                // Left in the plan, they would lose to the server's flags.
                let check = standards::check(&plan.settings, &self.settings);
                self.settings = Settings { check, ..plan.settings.overlaid(&self.settings) };
                let ids: Vec<_> = plan.tasks.iter().take(5).map(|it| it.id.as_str()).collect();
                Order::Run { title: ids.join(", "), plan: plan.into() }
            }
            _ => return Err(Error::Refused("give either a `message` or a `plan`".into())),
        };
        Ok((order, service.context_with(&self.settings)?))
    }
}

impl Service {
    pub(crate) fn context_with(&self, asked: &Settings) -> Result<Context, Error> {
        self.allows(asked)?;
        let check = standards::check(&self.settings(), asked);
        let flags = Settings { check, ..self.context.flags.overlaid(asked) };
        Ok(Context { flags, ..self.context.clone() })
    }

    /// A run that goes on keeps its own flags, which may be stricter than the server's. It takes
    /// only what is asked now, and where the server finds its model.
    pub(crate) fn context_to_resume(&self, asked: &Settings) -> Result<Context, Error> {
        let context = self.context_with(asked)?;
        let Settings { check, model, base_url, wire, web_search, .. } = context.flags;
        let check = check.filter(|_| asked.check.is_some());
        let flags = Settings { check, model, base_url, wire, web_search, ..asked.clone() };
        Ok(Context { flags, ..context })
    }

    fn settings(&self) -> Settings {
        self.context.settings.overlaid(&self.context.flags)
    }

    fn allows(&self, asked: &Settings) -> Result<(), Error> {
        let own = self.settings();
        let mut beyond = excess(&own, asked, &self.context.project);
        let endpoints = asked.entries().filter(|(key, _)| key.risk == Risk::Endpoint);
        beyond.extend(endpoints.map(|(key, _)| format!("choose the {}", key.name())));
        beyond.extend(standards::lowered(&own, asked).into_iter().map(String::from));
        if beyond.is_empty() { Ok(()) } else { Err(Error::Excess(beyond.join(", or "))) }
    }
}
