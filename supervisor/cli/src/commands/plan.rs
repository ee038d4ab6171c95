use std::path::{Path, PathBuf};
use std::{fs, io};

use ganger_models::hide_credentials;
use ganger_protocol::plan::Plan;
use ganger_protocol::value::Review;
use ganger_runtime::Order;
use nix::errno::Errno;
use nix::unistd::{AccessFlags, access};

use crate::args::Options;
use crate::error::{Error, Result};
use crate::here::Here;
use crate::{config, drive, input, plan_file, screen};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// What to achieve; `-` reads it from standard input
    goal: String,
    /// Write the plan and these settings to a file, for `ganger run`, and stop
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub(crate) async fn run(self, team: bool, here: &Here) -> Result<u8> {
        let goal = input::with_standard_input(&self.goal)?;
        let Some(file) = &self.save else {
            return drive::order(Order::Plan { goal, team }, &self.options, here).await;
        };
        // Before the plan is paid for.
        check_writable(file)
            .map_err(Error::at(format_args!("cannot save to {}", file.display())))?;
        let ended = drive::start(Order::Draft { goal }, &self.options, here).await?;
        let mut flags = self.options.flags.0.clone();
        config::anchor(&mut flags, &here.cwd, here);
        flags.urls_mut().for_each(|url| *url = hide_credentials(url));
        flags.review = flags.review.or(team.then_some(Review::Always));
        let with_flags = |plan: Plan| Plan { settings: plan.settings.overlaid(&flags), ..plan };
        let plan = ended.outcome.plan.clone().map(with_flags);
        let saved = plan.map(|plan| save(&plan, file)).transpose();
        let status = ended.close().await?;
        if saved?.is_some() && !self.options.json {
            let name = file.to_string_lossy();
            let name = shlex::try_quote(&name).unwrap_or_default();
            screen::note(format_args!("  next: read the plan, then `ganger run {name}`"));
        }
        Ok(status)
    }
}

fn check_writable(file: &Path) -> io::Result<()> {
    if file == Path::new("-") {
        return Err(io::Error::other("name a file"));
    }
    let holds_something = file.metadata().is_ok_and(|found| found.is_file() && found.len() > 0);
    match access(file, AccessFlags::W_OK) {
        Ok(()) if file.is_dir() => Err(Errno::EISDIR.into()),
        Ok(()) if holds_something && plan_file::read(file).is_err() => {
            Err(io::Error::other("it exists and is no plan; delete it, or choose another name"))
        }
        Err(Errno::ENOENT) => Ok(access(&file.with_file_name("."), AccessFlags::W_OK)?),
        allowed => Ok(allowed?),
    }
}

fn save(plan: &Plan, file: &Path) -> Result<()> {
    let text = plan_file::text(plan, file)?;
    check_writable(file).and_then(|()| fs::write(file, &text)).map_err(|error| {
        Error::failed(format_args!(
            "cannot save to {}: {error}; the plan is\n{text}",
            file.display()
        ))
    })
}
