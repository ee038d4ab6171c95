//! What a node lets a job ask for. Whoever can reach the queue is not the node's user.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ganger_models::Catalog;
use ganger_protocol::settings::{Key, Risk, Settings, provider_of};
use ganger_protocol::value::{Names, SettingValue};
use ganger_runtime::Context;
use serde_json::Value;

use crate::job::Job;
use crate::runner::real_folder;
use crate::{Machine, clones};

pub(super) struct Offer {
    /// Whatever project a job names, the keys, endpoints, walls and ceilings are the node's own.
    pub(super) machine: Machine,
    /// `base-url` and `GANGER_API_KEY` go with whichever provider is named first, so a job may name
    /// other models only of this one.
    provider: Option<String>,
    folders: Vec<PathBuf>,
    urls: Vec<String>,
}

impl Offer {
    /// Each of `offers` is a folder, or the start of repositories' URLs.
    pub(super) fn new(machine: Machine, offers: &[String]) -> Result<Self, String> {
        let (paths, urls): (Vec<_>, _) = offers.iter().cloned().partition(|it| clones::is_path(it));
        let real =
            |path: &String| Path::new(path).canonicalize().map_err(|e| format!("{path}: {e}"));
        let mut folders = paths.iter().map(real).collect::<Result<Vec<_>, _>>()?;
        let host = machine.runtime.host();
        // Starting a node in the home folder is not meant to offer all that is in it.
        if !host.home.canonicalize().is_ok_and(|home| home.starts_with(&machine.project)) {
            folders.push(machine.project.clone());
        }

        let own = (machine.projects)(&machine.project, &machine.flags)?;
        let settings = own.settings.overlaid(&own.flags);
        let model = settings.model.as_ref().and_then(|names| names.0.first().cloned());
        let model = model.or_else(|| {
            Catalog::new(&settings, &own.tables, &host.env, &own.dotenv).default_model()
        });
        let read = machine.projects.clone();
        let projects = Arc::new(move |project: &Path, job: &Settings| {
            let asked = read(project, &own.flags)?.settings;
            let settings = only(&asked, |risk| risk == Risk::Harmless)
                .overlaid(&only(&own.settings, |risk| risk != Risk::Harmless))
                .overlaid(&own.flags);
            Ok(Context { project: project.into(), settings, flags: job.clone(), ..own.clone() })
        });
        let machine = Machine { projects, settings, flags: Settings::default(), ..machine };
        Ok(Self { machine, provider: model.as_deref().map(provider_of), folders, urls })
    }

    /// Lowers the job's ceilings to the node's, and refuses whatever else goes beyond the offer.
    pub(super) fn admit(&self, job: &mut Job) -> Result<(), String> {
        let own = Settings::defaults().overlaid(&self.machine.settings).to_map();
        for layer in job.layers() {
            for (key, asked) in layer.entries().collect::<Vec<_>>() {
                let name = key.name();
                let granted = self.grant(key, own.get(&name), &asked);
                let granted = granted.ok_or_else(|| format!("it does not offer this `{name}`"))?;
                layer.set(&name, granted, &[]).map_err(|why| why.to_string())?;
            }
        }
        match (&mut job.repo, &mut job.cwd) {
            (Some(repo), _) if clones::is_path(repo) => {
                *repo =
                    self.folder(repo.as_ref()).ok_or(not_offered("repo"))?.display().to_string();
            }
            (Some(repo), _) if self.urls.iter().any(|offered| is_below(repo, offered)) => {}
            (Some(_), _) => return Err(not_offered("repo")),
            (None, Some(cwd)) => *cwd = self.folder(cwd).ok_or(not_offered("cwd"))?,
            (None, None) => {}
        }
        job.repo.as_ref().map_or(Ok(()), |repo| clones::vet(repo, job.reference.as_deref()))
    }

    fn grant<'a>(&self, key: &Key, own: Option<&'a Value>, asked: &'a Value) -> Option<&'a Value> {
        let allowed = match (key.risk, key.name().as_str(), own, asked) {
            (Risk::Harmless, ..) => true,
            (Risk::Ceiling, _, Some(own), _) if amount(own) < amount(asked) => return Some(own),
            // Time has no limit until one is set. Memory has one, which depends on the machine.
            (Risk::Ceiling, name, own, _) => own.is_some() || name == "max-time",
            (Risk::Endpoint, "base-url", ..) => false,
            (Risk::Endpoint, ..) => Names::read(asked).is_ok_and(|Names(models)| {
                !models.is_empty() && models.iter().all(|it| Some(provider_of(it)) == self.provider)
            }),
            (Risk::Widens, "output-schema", ..) => asked.is_object(),
            (Risk::Widens, _, Some(Value::Array(own)), Value::Array(asked)) => {
                asked.iter().all(|item| own.contains(item))
            }
            (Risk::Widens, ..) => own == Some(asked),
        };
        allowed.then_some(asked)
    }

    /// With links followed. Dot folders, and ganger's own, hold keys and other people's jobs.
    fn folder(&self, path: &Path) -> Option<PathBuf> {
        let real = real_folder(&self.machine.project, path).ok()?;
        let is_plain =
            |inner: &Path| inner.iter().all(|it| !it.as_encoded_bytes().starts_with(b"."));
        let host = self.machine.runtime.host();
        let mut private = [&host.state, &host.config].into_iter().flat_map(|it| it.canonicalize());
        let offered = self.folders.iter().any(|it| real.strip_prefix(it).is_ok_and(is_plain));
        (offered && !private.any(|private| real.starts_with(private))).then_some(real)
    }
}

fn not_offered(key: &str) -> String {
    format!("it does not offer this `{key}`; see --offer in `ganger node --help`")
}

fn only(settings: &Settings, wanted: impl Fn(Risk) -> bool) -> Settings {
    let entries = settings.entries().filter(|(key, _)| wanted(key.risk));
    let entries = entries.map(|(key, value)| (key.name(), value));
    serde_json::from_value(entries.collect()).expect("settings read back as they are written")
}

fn amount(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| Some(Duration::read(value).ok()?.as_secs_f64()))
}

/// By whole names, with nothing that a client or a server could take for a way back up.
fn is_below(url: &str, offered: &str) -> bool {
    url.strip_prefix(offered.trim_end_matches('/')).is_some_and(|rest| {
        (rest.is_empty() || rest.starts_with('/'))
            && !rest.contains("..")
            && rest.chars().all(|c| c.is_ascii_alphanumeric() || "/._-~".contains(c))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_offered_by_whole_names() {
        let offered = "https://git.test/team/";
        assert!(is_below("https://git.test/team/app.git", offered));
        for rest in ["team-b/app", "team/../other", "team/%2e%2e/other", "team@other.test/app"] {
            assert!(!is_below(&format!("https://git.test/{rest}"), offered), "{rest}");
        }
    }
}
