//! Background tasks. Each is a run that a `ganger background` process of its own carries out, so
//! it outlives whoever asked for it. Its journal is all that is needed to go on after a restart.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;
use std::{fs, io};

use ganger_protocol::config::Tables;
use ganger_protocol::event::Event;
use ganger_protocol::settings::Settings;
use ganger_protocol::verdict::Verdict;
use ganger_runtime::{Context, Order, Run, Runtime};
use ganger_store::RunDir;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;
use tokio::time::timeout;

use crate::{Error, Overview, Service, State};

/// A file in a run's folder, which makes the run a task.
const MARK: &str = "background";
/// What that holds if the task was cancelled while no process was there to hear it.
const CALLED_OFF: &[u8] = b"cancelled";
const MAX_RUNNING: usize = 32;
const TO_START: Duration = Duration::from_mins(1);

/// What a task's process reads on its standard input. It does not read the project's config again,
/// which an earlier task may have rewritten since the user trusted it.
#[derive(Serialize, Deserialize)]
pub struct Handover {
    errand: Errand,
    project: PathBuf,
    settings: Settings,
    flags: Settings,
    tables: Tables,
    dotenv: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
enum Errand {
    Start(Order),
    Resume(String),
}

/// The one line that the process writes: its run's id, or why there is none.
pub type Receipt = Result<String, String>;

impl Handover {
    pub fn context(&self) -> Context {
        Context {
            project: self.project.clone(),
            settings: self.settings.clone(),
            flags: self.flags.clone(),
            tables: self.tables.clone(),
            dotenv: self.dotenv.clone(),
            ..Context::default()
        }
    }

    pub async fn admit(self, runtime: &Runtime, context: Context) -> Result<Run, Error> {
        let unwatched = |_: &Event, _: &str| {};
        let run = match self.errand {
            Errand::Start(order) => runtime.start(order, context, unwatched).await?,
            Errand::Resume(id) => {
                let run = runtime.store().find(&self.project, Some(&id))?;
                runtime.resume(&run, context, unwatched).await?
            }
        };
        fs::write(run.dir().path().join(MARK), "")?;
        Ok(run)
    }
}

impl Service {
    /// Returns once the task is going.
    pub async fn add_task(&self, order: Order, context: Context) -> Result<Overview, Error> {
        let running = self.marked()?.filter(RunDir::is_live).count();
        if running >= MAX_RUNNING {
            return Err(Error::Crowded(running));
        }
        self.task(&self.hand_over(Errand::Start(order), context).await?)
    }

    /// Newest first.
    pub fn tasks(&self, limit: usize) -> Result<Vec<Overview>, Error> {
        Ok(self.marked()?.filter_map(|run| overview(&run).ok()).take(limit).collect())
    }

    pub fn task(&self, id: &str) -> Result<Overview, Error> {
        overview(&self.task_run(id)?)
    }

    pub fn task_run(&self, id: &str) -> Result<RunDir, Error> {
        self.run(id).ok().filter(is_marked).ok_or_else(|| Error::NoSuch("task", id.into()))
    }

    /// Its work is kept, for `ganger resume`.
    pub async fn cancel_task(&self, id: &str) -> Result<(), Error> {
        let run = self.task_run(id)?;
        match overview(&run)?.state {
            State::Killed => Ok(fs::write(run.path().join(MARK), CALLED_OFF)?),
            _ => self.cancel(id).await,
        }
    }

    /// Resumes the tasks whose processes died, and says how each went.
    pub async fn revive_tasks(&self) -> Result<Vec<String>, Error> {
        let mut news = Vec::new();
        for Overview { id, state, .. } in self.tasks(usize::MAX)?.into_iter().rev() {
            if state == State::Killed {
                // A task keeps its own flags, which may be stricter than this process's.
                let context = Context { flags: Settings::default(), ..self.context.clone() };
                news.push(match self.hand_over(Errand::Resume(id.clone()), context).await {
                    Ok(_) => format!("background task {id} goes on"),
                    Err(why) => format!("background task {id} cannot go on: {why}"),
                });
            }
        }
        Ok(news)
    }

    fn marked(&self) -> Result<impl Iterator<Item = RunDir>, Error> {
        Ok(self.runs()?.into_iter().filter(is_marked))
    }

    async fn hand_over(&self, errand: Errand, context: Context) -> Result<String, Error> {
        let Context { project, settings, flags, tables, dotenv, .. } = context;
        let mut command = Command::new(&self.runtime.host().binary);
        command.arg("background").arg("-C").arg(&project);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let handover = Handover { errand, project, settings, flags, tables, dotenv };
        let exchange = async {
            let mut child = command.spawn()?;
            let (stdin, stdout) = (child.stdin.take(), child.stdout.take());
            stdin.expect("it is piped").write_all(&serde_json::to_vec(&handover)?).await?;
            let mut line = String::new();
            BufReader::new(stdout.expect("it is piped")).read_line(&mut line).await?;
            io::Result::Ok(serde_json::from_str::<Receipt>(&line)?)
        };
        timeout(TO_START, exchange).await.map_err(io::Error::from)??.map_err(Error::Refused)
    }
}

fn is_marked(run: &RunDir) -> bool {
    run.path().join(MARK).exists()
}

fn overview(run: &RunDir) -> Result<Overview, Error> {
    let mut overview = Overview::of(run)?;
    if overview.state == State::Killed && fs::read(run.path().join(MARK))? == CALLED_OFF {
        overview.state = State::Ended(Verdict::Cancelled);
    }
    Ok(overview)
}
