use std::fmt::Display;

use ganger_models::{Catalog, KeySource, Model, ModelError};
use ganger_protocol::settings::Settings;
use ganger_protocol::value::{SandboxChoice, Tier};
use ganger_runtime::Context;
use ganger_runtime::agents::Search;
use serde::Serialize;

use crate::args::Options;
use crate::config;
use crate::error::{Result, status};
use crate::here::Here;
use crate::screen::summary::fact;
use crate::screen::{self, Look, Tone};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    options: Options,
}

#[derive(Serialize)]
struct Row {
    /// `settings`, a tier, `sandbox`, `model` or `workers`.
    area: String,
    name: String,
    status: Health,
    detail: String,
    fix: Option<&'static str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Health {
    Ok,
    /// It is not there or does not work, but these settings do not depend on it.
    Absent,
    Failed,
}

impl Args {
    pub(crate) async fn run(self, here: &Here) -> Result<u8> {
        let (mut rows, context) = match config::context(here, &self.options, &Settings::default()) {
            Ok(context) => {
                let Context { settings, flags, .. } = &context;
                let settings = settings.overlaid(flags);
                (vec![settings_row(&settings)], Some(Context { settings, ..context }))
            }
            Err(error) => (vec![Row::new("settings", "read", Health::Failed, error.message)], None),
        };
        let settings = context.as_ref().map_or(&self.options.flags.0, |context| &context.settings);
        rows.extend(sandbox(here, settings.sandbox()).await);
        // Without the settings, a key could be sent somewhere that the user did not mean.
        if let Some(context) = &context {
            rows.extend(models(here, context).await);
            rows.extend(workers(here, context));
        }
        if self.options.json {
            screen::print_json(&rows)?;
        } else {
            screen::print(lines(&rows, Look::of_stdout()))?;
        }
        let failed = rows.iter().any(|row| row.status == Health::Failed);
        Ok(if failed { status::FAILED } else { status::OK })
    }
}

impl Row {
    fn new(area: impl Display, name: &str, status: Health, detail: impl Display) -> Self {
        let (area, detail) = (area.to_string(), detail.to_string());
        Self { area, name: name.to_owned(), status, detail, fix: None }
    }
}

impl Health {
    fn of(works: bool, needed: bool) -> Self {
        match (works, needed) {
            (true, _) => Self::Ok,
            (false, false) => Self::Absent,
            (false, true) => Self::Failed,
        }
    }
}

/// Names only, since a URL or a command may hold a secret.
fn settings_row(settings: &Settings) -> Row {
    let names: Vec<_> = settings.entries().map(|(key, _)| key.name()).collect();
    let detail = if names.is_empty() { "all are defaults".into() } else { names.join(", ") };
    Row::new("settings", "read", Health::Ok, detail)
}

async fn sandbox(here: &Here, choice: SandboxChoice) -> Vec<Row> {
    let chosen = here.runtime.sandbox(choice).await.map(|sandbox| sandbox.tier());
    let mut rows = vec![match &chosen {
        Ok(Tier::Off) => Row::new("sandbox", "tier", Health::Absent, "off: nothing is confined"),
        Ok(tier) => Row::new("sandbox", "tier", Health::Ok, tier),
        Err(error) => {
            Row { fix: error.hint(), ..Row::new("sandbox", "tier", Health::Failed, error) }
        }
    }];
    for tier in [Tier::Namespaces, Tier::Landlock] {
        let needed = chosen.as_ref().is_ok_and(|chosen| *chosen == tier);
        let findings = ganger_sandbox::examine(here.runtime.sandbox_host(), tier).await;
        let lacks = ganger_sandbox::lacks(tier).join("; ");
        let lacks = (findings.len() > 1 && !lacks.is_empty()).then_some(lacks);
        rows.extend(findings.into_iter().map(|found| Row {
            fix: found.fix,
            ..Row::new(tier, found.name, Health::of(found.holds, needed), found.detail)
        }));
        rows.extend(lacks.map(|lacks| Row::new(tier, "lacks", Health::Absent, lacks)));
    }
    rows
}

async fn models(here: &Here, context: &Context) -> Vec<Row> {
    let Context { settings, tables, dotenv, .. } = context;
    let catalog = Catalog::new(settings, tables, &here.host().env, dotenv);
    let lists = [&settings.model, &settings.planner_model, &settings.reviewer_model];
    let mut names: Vec<_> = lists.into_iter().flatten().flat_map(|names| names.0.clone()).collect();
    names.extend(catalog.default_model().filter(|_| settings.model.is_none()));
    names.sort();
    names.dedup();
    let mut rows = Vec::new();
    for name in &names {
        let tried = match catalog.resolve(name) {
            Ok(model) => try_model(here, &model).await,
            Err(error) => Err(error.to_string()),
        };
        let (Ok(detail) | Err(detail)) = &tried;
        rows.push(Row::new("model", name, Health::of(tried.is_ok(), true), detail));
    }
    if names.is_empty() {
        rows.push(Row::new("model", "none", Health::Absent, ModelError::NoModel));
    }
    rows
}

async fn try_model(here: &Here, model: &Model) -> std::result::Result<String, String> {
    here.runtime.gateway().probe(model).await.map_err(|fault| fault.to_string())?;
    let key = match model.key_origin().map(|key| (&key.variable, key.source)) {
        Some((variable, KeySource::Environment)) => variable.clone(),
        Some((variable, KeySource::Dotenv)) => format!("{variable} from .env"),
        None => "no key".to_owned(),
    };
    let price = if model.is_priced() { "" } else { "; its price is unknown" };
    Ok(format!("{} answers, with {key}{price}", model.address(model.wire())))
}

fn workers(here: &Here, context: &Context) -> Vec<Row> {
    let (host, wanted) = (here.host(), context.settings.worker().0);
    let search = Search {
        tables: &context.tables,
        env: &host.env,
        home: &host.home,
        project: &here.project,
    };
    let row = |found: std::result::Result<_, _>| match found {
        Ok(ganger_runtime::agents::Worker { name, notice, .. }) => {
            Row::new("workers", &name, Health::Ok, notice.unwrap_or_default())
        }
        Err(ganger_runtime::agents::Unusable { name, why }) => {
            Row::new("workers", &name, Health::of(false, wanted.contains(&name)), why)
        }
    };
    search.all().into_iter().map(row).collect()
}

/// Nothing is cut to fit, since the end of a line is often its fix.
fn lines(rows: &[Row], look: Look) -> Vec<String> {
    let mut lines = Vec::new();
    for area in rows.chunk_by(|a, b| a.area == b.area) {
        lines.push(look.paint(Tone::Strong, &area[0].area));
        let width = area.iter().map(|row| row.name.len()).max().unwrap_or_default();
        for row in area {
            let status = match row.status {
                Health::Ok => look.paint(Tone::Good, "ok    "),
                Health::Absent => look.paint(Tone::Faint, "-     "),
                Health::Failed => look.paint(Tone::Bad, "FAILED"),
            };
            let said = format!("{:width$}  {}", row.name, row.detail);
            lines.push(format!("  {status} {}", look.paint(Tone::Plain, said.trim_end())));
            lines.extend(row.fix.map(|fix| format!("       {}", fact(look, "fix", fix))));
        }
    }
    lines
}
