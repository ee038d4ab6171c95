//! Commands that the supervisor runs for itself, each in a fresh sandbox.

use ganger_context::trail::Trail;
use ganger_engine::verdict::Trial;
use ganger_protocol::event::{CommandRun, Kind, Origin};
use ganger_protocol::excerpt::clip;
use ganger_protocol::settings::Settings;
use ganger_protocol::verdict::StopReason;
use ganger_workspace::{OpenView, Start};

use crate::attempt::{Attempt, Reporter};
use crate::error::Setback;
use crate::halt::Halt;
use crate::resolve::Walls;
use crate::setup::Base;
use crate::site::Site;

/// How much of a failed command's output goes into a verdict, and so back to the agent.
const MAX_FEEDBACK: usize = 8 << 10;

/// On whose behalf the supervisor runs something, and within which walls.
#[derive(Clone)]
pub(crate) struct Errand<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) walls: &'a Walls,
    pub(crate) halt: &'a Halt,
    pub(crate) origin: Origin,
}

impl Site {
    pub(crate) async fn check(
        &self,
        errand: &Errand<'_>,
        command: &str,
        base: &Base,
    ) -> Result<Trial, Setback> {
        let key = (command.to_owned(), base.tree);
        let setup = match self.setup_for(base).await? {
            Ok(setup) => setup,
            Err(why) => return Ok(Trial::Failed(why)),
        };
        let view = self.view(Start { tree: base.tree, carry: None, setup }, errand.walls).await?;
        let trial = self.run_errand(errand, command, &view, Kind::Check).await;
        self.workspace.discard(view);
        Ok(match trial? {
            Trial::Passed => {
                self.passed.lock().entry(key).or_default().push(errand.walls.clone());
                Trial::Passed
            }
            Trial::Failed(why) => Trial::Failed(format!("the check {why}")),
        })
    }

    pub(crate) fn has_passed(&self, command: &str, walls: &Walls, base: &Base) -> bool {
        let key = (command.to_owned(), base.tree);
        self.passed.lock().get(&key).is_some_and(|within| within.contains(walls))
    }

    pub(crate) async fn run_errand(
        &self,
        errand: &Errand<'_>,
        command: &str,
        view: &OpenView,
        event: fn(CommandRun) -> Kind,
    ) -> Result<Trial, Setback> {
        let reporter = Reporter::new(&self.recorder, errand.origin.clone(), Trail::default());
        let attempt = Attempt::new(self, errand.settings, errand.walls, errand.halt, reporter);
        let ending = attempt.shell(view.mounts(), command).await?;
        if let Some(why) = ending.interruption {
            return Err(Setback(why));
        }
        let ok = ending.end.stop_reason == StopReason::Stop;
        let output = &ending.end.text;
        attempt.reporter.emit(event(CommandRun {
            command: command.into(),
            ok,
            output: output.clone(),
        }));
        if ok {
            return Ok(Trial::Passed);
        }
        let why =
            format!("`{command}` failed: {}\n{}", ending.complaint(), clip(output, MAX_FEEDBACK));
        Ok(Trial::Failed(why.trim_end().to_owned()))
    }
}
