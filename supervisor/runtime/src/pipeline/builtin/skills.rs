//! The tools by which an agent finds and uses skills.

use std::os::unix::fs::PermissionsExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use ganger_context::fence;
use ganger_context::skills::{self, Skill};
use ganger_protocol::link::Attachment;
use ganger_protocol::settings::Settings;
use ganger_protocol::tools::Tool;

use super::Args;
use crate::pipeline::{Kit, Pipeline, ToolUse};

const MAX_RESOURCE: usize = 8 << 20;
const MAX_FOUND: usize = 20;

impl Kit {
    pub(in crate::pipeline) fn has_skill_files(&self, settings: &Settings) -> bool {
        settings.skills() && self.skills().by_name.values().any(|it| it.on && it.folder.is_some())
    }
}

impl Pipeline<'_> {
    pub(super) fn load_skill(&self, args: Args) -> Result<String, String> {
        let skill = self.skill(args)?;
        let is_named = |words: &str| skill.is_named_in(words);
        let is_allowed = skill.manifest.listed
            || is_named(self.attempt.users_words())
            || self.steering.iter().any(|words| is_named(words));
        if !is_allowed {
            return Err("This skill is only for a task in which the user names it.".into());
        }
        let mut text = format!("Follow this skill until the task ends.\n\n{}", skill.manifest.body);
        if let files @ [_, ..] = &skill.resources()[..] {
            text += "\n\nIts files are for read_skill_resource. To run one, copy it first:\n";
            text += &files.join("\n");
        }
        Ok(text)
    }

    pub(super) fn search_skills(&self, args: Args) -> Result<String, String> {
        let found = skills::search(self.kit.listed_skills(&self.equipment), args.text("query")?);
        let lines: String = found.into_iter().take(MAX_FOUND).map(Skill::summary).collect();
        Ok(if lines.is_empty() { "No skill matches.".into() } else { lines })
    }

    pub(super) fn read_skill_resource(&self, args: Args) -> Result<String, String> {
        let text = fence::text(&self.resource(args)?);
        args.page(&text.map_err(|_| "It is not UTF-8 text, so copy it instead.")?)
    }

    /// The file that the worker needs for a call, since it cannot read a skill's folder.
    pub(in crate::pipeline) fn attachment(
        &self,
        call: &ToolUse,
    ) -> Result<Option<Attachment>, String> {
        if call.tool != Tool::CopySkillResource.name() {
            return Ok(None);
        }
        let args = Args(&call.args);
        let (data, path) = (BASE64_STANDARD.encode(self.resource(args)?), args.text("resource")?);
        let found = self.skill(args)?.fence().and_then(|fence| fence.locate(path)?.metadata());
        let executable = found.is_ok_and(|file| file.permissions().mode() & 0o100 != 0);
        Ok(Some(Attachment { data, executable }))
    }

    fn resource(&self, args: Args) -> Result<Vec<u8>, String> {
        let (skill, path) = (self.skill(args)?, args.text("resource")?);
        match skill.fence().and_then(|fence| fence.read(path, MAX_RESOURCE)) {
            Ok(bytes) if bytes.len() <= MAX_RESOURCE => Ok(bytes),
            Ok(_) => Err(format!("{path} is over the limit of {} MiB.", MAX_RESOURCE >> 20)),
            Err(why) => Err(format!("Cannot read {path}: {why}.")),
        }
    }

    fn skill(&self, args: Args) -> Result<&Skill, String> {
        let skill = self.kit.skills().get(args.text("name")?)?;
        match skill.lacks(self.equipment.names()) {
            _ if !skill.on => Err("The user has switched this skill off.".into()),
            Some(tool) => Err(format!("This skill requires {tool}, which you do not have.")),
            None => Ok(skill),
        }
    }
}
