//! The supervisor's own tools: which of them can work in a run, and how the model is told of them.

mod memory;
mod skills;
mod web;

use ganger_connect::Allowed;
use ganger_protocol::settings::Settings;
use serde_json::{Map, Value, json};

use super::{Effect, Kit, Pipeline, ToolOutput, ToolSpec};
use crate::attempt::Toolset;

pub(crate) const LOAD_SKILL: &str = "load_skill";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Builtin {
    WebSearch,
    WebFetch,
    SaveMemory,
    LoadSkill,
    SearchSkills,
    ReadSkillResource,
    AskUser,
}

impl Builtin {
    pub(super) const ALL: [Self; 7] = [
        Self::WebSearch,
        Self::WebFetch,
        Self::SaveMemory,
        Self::LoadSkill,
        Self::SearchSkills,
        Self::ReadSkillResource,
        Self::AskUser,
    ];

    /// These go out with every model request, so each word has to earn its place.
    pub(super) fn spec(self) -> ToolSpec {
        const OFFSET: Option<(&str, &str)> = Some(("offset", "integer"));
        let (name, description, required, optional): (_, _, &[&str], _) = match self {
            Self::WebSearch => ("web_search", "Search the web.", &["query"], None),
            Self::WebFetch => ("web_fetch", "Read a web page as Markdown.", &["url"], OFFSET),
            Self::SaveMemory => (
                "save_memory",
                "If asked to, keep a fact for later tasks here; with global, in all projects.",
                &["fact"],
                Some(("global", "boolean")),
            ),
            Self::LoadSkill => (LOAD_SKILL, "Get a skill's instructions.", &["name"], None),
            Self::SearchSkills => ("search_skills", "Find skills by topic.", &["query"], None),
            Self::ReadSkillResource => {
                ("read_skill_resource", "Read a skill's file.", &["name", "resource"], OFFSET)
            }
            Self::AskUser => (
                "ask_user",
                "Ask the user, where a wrong guess would cost much.",
                &["question"],
                None,
            ),
        };
        let typed = required.iter().map(|&name| (name, "string")).chain(optional);
        let properties: Map<_, _> =
            typed.map(|(name, kind)| (name.to_owned(), json!({"type": kind}))).collect();
        let parameters = json!({"type": "object", "properties": properties, "required": required});
        ToolSpec { name: name.into(), description: description.into(), parameters }
    }
}

impl Kit {
    pub(super) fn builtins(
        &self,
        toolset: Toolset,
        settings: &Settings,
        words: &str,
    ) -> impl Iterator<Item = (Builtin, Effect)> + use<> {
        let net = Allowed::parse(&settings.allow_net().0).unwrap_or_default();
        let can_search = settings.web_search.is_some() || self.engine.is_allowed(&net);
        let has_skills = settings.skills() && self.skills().by_name.values().any(|skill| skill.on);
        let readers = [
            (Builtin::WebSearch, self.attended || can_search),
            (Builtin::WebFetch, self.attended || net.has_hosts()),
            (Builtin::LoadSkill, has_skills),
            (Builtin::SearchSkills, has_skills),
            (Builtin::ReadSkillResource, self.has_skill_files(settings)),
            (Builtin::AskUser, self.attended && toolset != Toolset::Reviewing),
        ];
        let readers = readers.into_iter().filter(|(_, works)| *works);
        let saving = self.effect_of_saving(settings, words).map(|it| (Builtin::SaveMemory, it));
        readers.map(|(tool, _)| (tool, Effect::ReadOnly)).chain(saving)
    }
}

impl Pipeline<'_> {
    pub(super) async fn run(&self, tool: Builtin, args: &Value) -> ToolOutput {
        let args = Args(args);
        match tool {
            Builtin::WebFetch => match self.web_fetch(args).await {
                Ok(output) => return output,
                Err(why) => Err(why),
            },
            Builtin::WebSearch => self.web_search(args).await,
            Builtin::SaveMemory => self.save_memory(args),
            Builtin::LoadSkill => self.load_skill(args),
            Builtin::SearchSkills => self.search_skills(args),
            Builtin::ReadSkillResource => self.read_skill_resource(args),
            Builtin::AskUser => self.ask_user(args).await,
        }
        .into()
    }

    async fn ask_user(&self, args: Args<'_>) -> Result<String, String> {
        let question = args.text("question")?.to_owned();
        let answer = async { self.attempt.intercom()?.ask(question).await }.await;
        answer.ok_or_else(|| "The user gave no answer. Take the most reasonable course.".into())
    }
}

#[derive(Clone, Copy)]
struct Args<'a>(&'a Value);

impl<'a> Args<'a> {
    fn text(self, name: &str) -> Result<&'a str, String> {
        let text = self.0[name].as_str().filter(|text| !text.trim().is_empty());
        text.ok_or_else(|| format!("The arguments do not fit: `{name}` must be some text."))
    }

    /// The part of `whole` that starts at the character `offset`.
    fn page(self, whole: &str) -> Result<String, String> {
        const PAGE: usize = 16_000;
        let (start, total) =
            (self.0["offset"].as_u64().unwrap_or(0) as usize, whole.chars().count());
        if start > total {
            return Err(format!("It has only {total} characters."));
        }
        let (page, end): (String, _) =
            (whole.chars().skip(start).take(PAGE).collect(), start + PAGE);
        Ok(if end < total {
            format!("{page}\n[{total} characters in all. Go on with offset {end}.]")
        } else {
            page
        })
    }
}
