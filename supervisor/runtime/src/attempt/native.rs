//! Serves the native worker: it runs the loop and the tools, and the supervisor calls the model.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use ganger_models::{Entry, Reply, Session};
use ganger_protocol::event::{Kind, ToolEnd, ToolStart};
use ganger_protocol::link::{End, Finish, FromWorker, ToWorker};
use ganger_protocol::verdict::StopReason;
use ganger_sandbox::{Program, SetupError, Stdio, View};

use super::conversation::Step;
use super::link::Link;
use super::{Attempt, Conversation, Ending, LastWord, Submission, Toolset};
use crate::journal::{LaneId, Record};
use crate::pipeline::Pipeline;
use crate::steering::Inbox;

/// Invalid or missing submissions that are sent back before the attempt fails.
const SECOND_CHANCES: u32 = 3;

/// A conversation while one worker process serves it.
pub(crate) struct Sitting<'a> {
    pub(crate) session: &'a Session,
    pub(crate) conversation: &'a mut Conversation,
    pub(crate) inbox: &'a mut Inbox,
    /// Where the transcript is journalled. Planning and reviews start over after a crash.
    pub(crate) lane: Option<&'a LaneId>,
    pub(crate) submission: Option<Submission<'a>>,
    /// Set if the worker was ended because the model asked for its changes to be taken back.
    pub(crate) revert: Option<ToolStart>,
}

impl Attempt<'_> {
    pub(crate) async fn native(
        &self,
        view: View,
        sitting: &mut Sitting<'_>,
    ) -> Result<Ending, SetupError> {
        let hidden = view.hidden.clone();
        let (cell, pipes) =
            self.confine(Program::Worker, self.with_index(view), Stdio::Link, None).await?;
        let mut link = Link::new(pipes, self.walls.max_output);
        let fate = self.watch(cell, self.serve(&mut link, sitting, &hidden)).await;
        self.journal(sitting);
        Ok(self.conclude(fate, &link))
    }

    /// Gives a worker its task, and talks to it until its last word. It cannot read the `hidden`.
    pub(super) async fn serve(
        &self,
        link: &mut Link,
        sitting: &mut Sitting<'_>,
        hidden: &[PathBuf],
    ) -> Option<LastWord> {
        let toolset = sitting.conversation.toolset;
        // The prompt is in the transcript, which never crosses the link.
        link.send(&ToWorker::Task(self.assignment(String::new(), toolset != Toolset::Everything)));
        let mut pipeline = Pipeline::new(self, toolset, hidden).await;
        sitting.conversation.equip(&mut pipeline).await;
        let chances = SECOND_CHANCES;
        Server { attempt: self, sitting, pipeline, chances }.serve(link).await
    }

    pub(super) fn journal(&self, sitting: &mut Sitting) {
        let entries = sitting.conversation.transcript.take_new();
        sitting.conversation.forgot |=
            entries.iter().any(|entry| matches!(entry, Entry::Trim { .. } | Entry::Summary(_)));
        if let Some(lane) = sitting.lane.filter(|_| !entries.is_empty()) {
            self.site.recorder.record(&Record::Said { lane: lane.clone(), entries });
        }
    }
}

struct Server<'a, 'b> {
    attempt: &'a Attempt<'a>,
    sitting: &'a mut Sitting<'b>,
    pipeline: Pipeline<'a>,
    chances: u32,
}

impl Server<'_, '_> {
    async fn serve(mut self, link: &mut Link) -> Option<LastWord> {
        let reporter = &self.attempt.reporter;
        loop {
            match link.receive().await? {
                FromWorker::Next { nudge } => {
                    nudge.into_iter().for_each(|nudge| self.say(nudge));
                    match self.next_turn().await {
                        Ok(turn) => link.send(&turn),
                        Err(last_word) => return Some(last_word),
                    }
                }
                FromWorker::ToolEnd(result) => self.take_result(result).await,
                FromWorker::Image { call_id, data } => {
                    self.pipeline.keep_image(&call_id, BASE64_STANDARD.decode(data).ok());
                }
                FromWorker::ToolStart(call) => reporter.emit(Kind::ToolStart(call)),
                FromWorker::Denied(denied) => reporter.emit(Kind::Denied(denied)),
                FromWorker::Message { text } => reporter.emit(Kind::Message { text }),
                FromWorker::Index => link.send(&self.attempt.index().await),
                FromWorker::Embed { texts } => link.send(&self.attempt.embed(&texts).await),
                FromWorker::Heard => {}
                FromWorker::End(end) => return Some(end.into()),
            }
        }
    }

    async fn take_result(&mut self, result: ToolEnd) {
        let Some(output) = self.pipeline.finish(&result).await else { return };
        let conversation = &mut *self.sitting.conversation;
        conversation.forgot |= !output.text.starts_with(&result.output);
        conversation.conclude(&self.attempt.reporter, result.call_id, result.tool, output);
        self.attempt.journal(self.sitting);
    }

    async fn next_turn(&mut self) -> Result<ToWorker, LastWord> {
        loop {
            let reporter = &self.attempt.reporter;
            match self.sitting.conversation.next_step(reporter, &mut self.pipeline).await {
                None => self.ask_model().await?,
                Some(Step::Turn(turn)) => return Ok(ToWorker::Turn(turn)),
                Some(Step::Submit(call)) => self.submit(call)?,
                Some(Step::Revert(call)) => {
                    self.sitting.revert = Some(call);
                    return Err(
                        End::because(StopReason::Aborted, "it took its changes back").into()
                    );
                }
            }
        }
    }

    async fn ask_model(&mut self) -> Result<(), LastWord> {
        // A command may swallow the proxy's answer, so the agent is told as well.
        for target in self.attempt.reporter.take_refusals() {
            self.say(format!(
                "The sandbox refused a connection to {target}. That is final, so go on without it."
            ));
        }
        for text in self.sitting.inbox.take_unheard() {
            self.pipeline.hear(&text).await;
            self.say(text);
        }
        self.pipeline.enclosures.drain(..).for_each(|it| self.sitting.conversation.enclose(it));
        self.attempt.journal(self.sitting);
        let reply = self.sitting.session.turn(&mut self.sitting.conversation.transcript).await;
        self.attempt.journal(self.sitting);
        let reply = reply.map_err(LastWord::Fault)?;
        self.report(&reply);

        if reply.calls.is_empty() && reply.finish == Finish::Complete {
            if let Some(Submission { form, .. }) = self.sitting.submission {
                self.send_back(&format!("it never called {}", form.name))?;
                self.say(format!("Only a call to {} counts as an answer. Call it now.", form.name));
                return Ok(());
            }
            // A message that came during the last turn must still be heard.
            if !self.sitting.inbox.unheard().is_empty() {
                return Ok(());
            }
        }
        self.sitting.conversation.take_up(reply);
        Ok(())
    }

    fn report(&self, reply: &Reply) {
        if !reply.reasoning.trim().is_empty() {
            self.attempt.reporter.emit(Kind::Reasoning { text: reply.reasoning.clone() });
        }
        if !reply.text.trim().is_empty() {
            self.attempt.reporter.emit(Kind::Message { text: reply.text.clone() });
        }
    }

    /// A valid submission ends the attempt.
    fn submit(&mut self, call: ToolStart) -> Result<(), LastWord> {
        let Some(submission) = &mut self.sitting.submission else { return Ok(()) };
        let (conversation, reporter) = (&mut *self.sitting.conversation, &self.attempt.reporter);
        match (submission.accept)(&call.args) {
            Ok(()) => {
                conversation.answer(reporter, call, true, "Accepted.");
                Err(End::stop("").into())
            }
            Err(why) => {
                conversation.answer(reporter, call, false, &format!("Not accepted: {why}"));
                self.send_back(&why)
            }
        }
    }

    fn send_back(&mut self, why: &str) -> Result<(), LastWord> {
        let fewer = self.chances.checked_sub(1);
        self.chances = fewer.ok_or_else(|| End::because(StopReason::Stalled, why))?;
        Ok(())
    }

    fn say(&mut self, text: String) {
        self.sitting.conversation.say(&self.attempt.reporter, text);
    }
}
