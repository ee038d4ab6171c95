//! The flags that go on with an earlier conversation.

use ganger_runtime::thread::{Footing, Thread};

use crate::error::Result;
use crate::here::Here;

#[derive(Debug, Default, PartialEq, clap::Args)]
pub(crate) struct WhichSession {
    /// Go on with this project's latest session
    #[arg(long = "continue", conflicts_with = "resume")]
    latest: bool,
    /// Go on with this session
    #[arg(long, value_name = "ID")]
    resume: Option<String>,
}

impl WhichSession {
    /// `None` if neither flag was given.
    pub(crate) fn open(&self, here: &Here, footing: Footing) -> Result<Option<Thread>> {
        let open = || Thread::open(&here.runtime, &here.project, self.resume.as_deref(), footing);
        Ok((self.latest || self.resume.is_some()).then(open).transpose()?)
    }
}
