//! Skills: instructions, with files of their own, that an agent loads when its task calls for them.

mod manifest;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

pub use self::manifest::Manifest;
use crate::fence::{self, Fence};
use crate::relevance::ranked;
use crate::system::Places;

const FILES: [&str; 4] = ["SKILL.md", "skill.md", "Skill.md", "SKILL.MD"];
const MAX_FILE: usize = 72 << 10;
/// In the user's config folder: the names that are switched off, one a line.
const OFF: &str = "skills-off.txt";
const MAX_INDEX: usize = 3000;
const MAX_SUMMARY: usize = 240;
const MAX_LISTED_FILES: usize = 100;

const BUILT_IN: [(&str, &str); 1] =
    [("ganger-plans", include_str!("../../skills/ganger-plans/SKILL.md"))];

/// In rising order of precedence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    BuiltIn,
    User,
    Project,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Skill {
    pub manifest: Manifest,
    pub source: Source,
    /// Canonical. A built-in skill has none.
    pub folder: Option<PathBuf>,
    pub on: bool,
}

#[derive(Debug, Default)]
pub struct Skills {
    pub by_name: BTreeMap<String, Skill>,
    /// The folders that hold a skill which cannot be loaded, and why.
    pub broken: Vec<(PathBuf, String)>,
}

impl Skills {
    /// Reads them afresh.
    pub fn find(places: Places) -> Self {
        let mut skills = Self::default();
        for (name, text) in BUILT_IN {
            let manifest = Manifest::parse(text, name).expect("built-in skills are valid");
            skills.add(Skill { manifest, source: Source::BuiltIn, folder: None, on: true });
        }
        let (anywhere, project) = (Fence(Path::new("/")), Fence(places.project));
        for shelf in [".claude/skills", ".agents/skills"] {
            skills.add_shelf(&places.home.join(shelf), Source::User, anywhere);
        }
        skills.add_shelf(&places.config.join("skills"), Source::User, anywhere);
        for shelf in [".claude/skills", ".agents/skills", ".ganger/skills"] {
            skills.add_shelf(&places.project.join(shelf), Source::Project, project);
        }
        let off = switched_off(places.config);
        let names = BTreeSet::from_iter(skills.by_name.keys().cloned());
        // Published skills also require each other, and parts such as `db-core/queries`.
        let is_a_skill = |it: &str| names.contains(it.split('/').next().unwrap_or(it));
        for (name, skill) in &mut skills.by_name {
            skill.on = !off.contains(name);
            skill.manifest.requires.retain(|required| !is_a_skill(required));
        }
        skills
    }

    /// The skills in `folder`, or the one that it is.
    pub fn at(folder: &Path) -> io::Result<Self> {
        let (mut skills, anywhere) = (Self::default(), Fence(Path::new("/")));
        let path = folder.canonicalize()?;
        let folder = path.parent().filter(|_| path.is_file()).unwrap_or(&path);
        match manifest_in(folder) {
            Some(file) => skills.add_file(file, Source::User, anywhere),
            None => skills.add_shelf(folder, Source::User, anywhere),
        }
        Ok(skills)
    }

    pub fn get(&self, name: &str) -> Result<&Skill, String> {
        let name = name.trim();
        self.by_name.get(name).ok_or_else(|| {
            let is_its = |file: &Path| file.parent().is_some_and(|folder| folder.ends_with(name));
            match self.broken.iter().find(|(file, _)| is_its(file)) {
                Some((file, why)) => format!("{}: {why}", file.display()),
                None => format!("there is no skill named `{name}`"),
            }
        })
    }

    fn add(&mut self, skill: Skill) {
        self.by_name.insert(skill.manifest.name.clone(), skill);
    }

    fn add_shelf(&mut self, shelf: &Path, source: Source, fence: Fence) {
        let entries = fs::read_dir(shelf).into_iter().flatten().flatten();
        let folders: BTreeSet<_> = entries.map(|entry| entry.path()).collect();
        for file in folders.iter().filter_map(|folder| manifest_in(folder)) {
            self.add_file(file, source, fence);
        }
    }

    fn add_file(&mut self, file: PathBuf, source: Source, fence: Fence) {
        match Skill::read(&file, source, fence) {
            Ok(skill) => self.add(skill),
            Err(why) => self.broken.push((file, why.to_string())),
        }
    }
}

fn manifest_in(folder: &Path) -> Option<PathBuf> {
    FILES.iter().map(|name| folder.join(name)).find(|file| file.exists())
}

impl Skill {
    fn read(file: &Path, source: Source, fence: Fence) -> io::Result<Self> {
        let bytes = fence.read(file, MAX_FILE)?;
        if bytes.len() > MAX_FILE {
            let why = format!("it is over {} KiB; move parts to other files", MAX_FILE >> 10);
            return Err(io::Error::other(why));
        }
        let (text, folder) = (fence::text(&bytes)?, file.parent().unwrap_or(file));
        let manifest =
            Manifest::parse(&text, &folder.file_name().unwrap_or_default().to_string_lossy());
        let folder = Some(fence.locate(folder)?);
        Ok(Self { manifest: manifest.map_err(io::Error::other)?, source, folder, on: true })
    }

    /// What it requires that is not among `tools`.
    pub fn lacks<'a>(&self, tools: impl Iterator<Item = &'a str> + Clone) -> Option<&str> {
        let mut required = self.manifest.requires.iter().map(String::as_str);
        required.find(|rule| !tools.clone().any(|tool| ganger_protocol::config::names(rule, tool)))
    }

    /// As a whole word, in any letter case.
    pub fn is_named_in(&self, words: &str) -> bool {
        let (name, words) = (self.manifest.name.to_lowercase(), words.to_lowercase());
        let joins = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
        words.match_indices(&name).any(|(at, _)| {
            !words[..at].ends_with(joins) && !words[at + name.len()..].starts_with(joins)
        })
    }

    pub fn fence(&self) -> io::Result<Fence<'_>> {
        self.folder.as_deref().map(Fence).ok_or_else(|| io::Error::other("the skill has no files"))
    }

    /// The first of its other files, the least nested first.
    pub fn resources(&self) -> Vec<String> {
        let (mut files, mut folders) = (Vec::new(), vec![String::new()]);
        // A link back up would make folders without end.
        for next in 0..MAX_LISTED_FILES {
            let Some(folder) = folders.get(next).cloned() else { break };
            for name in self.fence().and_then(|fence| fence.list(&folder)).unwrap_or_default() {
                let kind = if name.ends_with('/') { &mut folders } else { &mut files };
                kind.push(format!("{folder}{name}"));
            }
        }
        files
            .into_iter()
            .filter(|file| !FILES.contains(&file.as_str()))
            .take(MAX_LISTED_FILES)
            .collect()
    }

    /// Its line in an index.
    pub fn summary(&self) -> String {
        let Manifest { name, description, .. } = &self.manifest;
        format!("- {name}: {}\n", &description[..description.floor_char_boundary(MAX_SUMMARY)])
    }
}

/// For the system prompt: as many as fit, the project's first.
pub fn index(mut skills: Vec<&Skill>) -> String {
    skills.sort_by_key(|skill| std::cmp::Reverse(skill.source));
    let mut index = String::from("\nSkills, for load_skill when the task fits one:\n");
    for (listed, skill) in skills.iter().enumerate() {
        let line = skill.summary();
        if index.len() + line.len() > MAX_INDEX {
            return index + &format!("search_skills finds {} more.\n", skills.len() - listed);
        }
        index += &line;
    }
    if skills.is_empty() { String::new() } else { index }
}

pub fn search<'a>(skills: Vec<&'a Skill>, query: &str) -> Vec<&'a Skill> {
    ranked(skills, query, |skill| format!("{} {}", skill.manifest.name, skill.manifest.description))
}

/// Holds for the user, in every project.
pub fn switch(config: &Path, name: &str, on: bool) -> io::Result<()> {
    let mut off = switched_off(config);
    off.retain(|other| other != name);
    off.extend((!on).then(|| name.to_owned()));
    fs::create_dir_all(config)?;
    fs::write(config.join(OFF), off.into_iter().map(|name| name + "\n").collect::<String>())
}

fn switched_off(config: &Path) -> BTreeSet<String> {
    let text = fs::read(config.join(OFF)).and_then(|bytes| fence::text(&bytes));
    text.unwrap_or_default().split_whitespace().map(str::to_owned).collect()
}
