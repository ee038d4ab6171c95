//! One call of a tool of the native worker's, made by a program in a model's place.

use std::path::PathBuf;

use ganger_protocol::event::{Kind, ToolEnd, ToolStart};
use ganger_protocol::link::{Call, End, Finish, FromWorker, ToWorker, Turn};
use ganger_sandbox::{Program, SetupError, Stdio, View};
use serde_json::Value;

use super::link::Link;
use super::{Attempt, Ending, LastWord, Toolset};
use crate::pipeline::{Passage, Pipeline, ToolOutput};

impl Attempt<'_> {
    /// A call that fails is a result like any other, and what it changed counts.
    pub(crate) async fn call(
        &self,
        view: View,
        tool: &str,
        args: &Value,
    ) -> Result<Ending, SetupError> {
        let hidden = view.hidden.clone();
        let (cell, pipes) =
            self.confine(Program::Worker, self.with_index(view), Stdio::Link, None).await?;
        let mut link = Link::new(pipes, self.walls.max_output);
        let call = ToolStart { call_id: "call".into(), tool: tool.into(), args: args.clone() };
        let talk = async {
            let ToolOutput { ok, text, .. } = self.pass(&mut link, call.clone(), &hidden).await?;
            let (call_id, tool) = (call.call_id, call.tool);
            self.reporter.emit(Kind::ToolEnd(ToolEnd { call_id, tool, ok, output: text }));
            Some(LastWord::from(End::stop("")))
        };
        let fate = self.watch(cell, talk).await;
        Ok(self.conclude(fate, &link))
    }

    async fn pass(
        &self,
        link: &mut Link,
        call: ToolStart,
        hidden: &[PathBuf],
    ) -> Option<ToolOutput> {
        let mut pipeline = Pipeline::new(self, Toolset::Everything, hidden).await;
        let (ToolStart { call_id: id, tool, args }, attachment) = match pipeline.begin(call).await {
            Passage::ToWorker(call, attachment) => (call, attachment),
            Passage::Answered(output) => return Some(output),
        };
        let calls = vec![Call { id, tool, args, answered: None, attachment }];
        let turn = Turn { text: String::new(), calls, finish: Finish::Complete, forgot: false };
        link.send(&ToWorker::Task(self.assignment(String::new(), false)));
        link.send(&ToWorker::Turn(turn));
        loop {
            match link.receive().await? {
                FromWorker::ToolStart(call) => self.reporter.emit(Kind::ToolStart(call)),
                FromWorker::Denied(denied) => self.reporter.emit(Kind::Denied(denied)),
                FromWorker::Index => link.send(&self.index().await),
                FromWorker::Embed { texts } => link.send(&self.embed(&texts).await),
                FromWorker::ToolEnd(result) => return pipeline.finish(&result).await,
                FromWorker::End(end) => return Some(ToolOutput::new(false, end.error_message?)),
                FromWorker::Next { .. } | FromWorker::Heard => {}
                FromWorker::Message { .. } | FromWorker::Image { .. } => {}
            }
        }
    }
}
