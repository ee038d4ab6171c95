//! Small values that name what a workspace keeps. They can be journalled, and mean the same in
//! any process that opens the same folder.

use std::fmt;
use std::num::ParseIntError;

use serde::{Deserialize, Serialize};

use crate::disk::Time;

/// Names a record, a file's content or a view. Random, so that processes need not agree on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Id(u64);

impl Id {
    pub(crate) fn new() -> Self {
        use std::hash::{BuildHasher, RandomState};
        Self(RandomState::new().hash_one(()))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for Id {
    type Error = ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&text, 16).map(Self)
    }
}

/// The project with some changes on top. The default is the bare project.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Tree(pub(crate) Option<Id>);

/// The bare project is not written as `null`, which would read back as no tree at all.
const BARE: &str = "project";

impl From<Tree> for String {
    fn from(tree: Tree) -> Self {
        tree.0.map_or_else(|| BARE.into(), Into::into)
    }
}

impl TryFrom<String> for Tree {
    type Error = ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self((text != BARE).then(|| text.try_into()).transpose()?))
    }
}

/// All that an attempt wrote. The default is no change to the bare project.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ChangeSet {
    pub(crate) base: Tree,
    pub(crate) record: Option<Id>,
}

impl ChangeSet {
    /// The tree that the attempt started from.
    pub fn base(&self) -> Tree {
        self.base
    }

    /// Nothing at all was written, not even to a cache.
    pub fn is_empty(&self) -> bool {
        self.record.is_none()
    }

    /// The base with these changes on top.
    pub fn tree(&self) -> Tree {
        Tree(self.record.or(self.base.0))
    }
}

/// What `setup` made. It lasts until [`Workspace::tidy`](crate::Workspace::tidy).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Setup(pub(crate) Id);

/// What a view shows when it opens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Start {
    pub tree: Tree,
    /// An earlier attempt's changes. If they were made on another tree they are merged onto this
    /// one, with markers where they conflict.
    pub carry: Option<ChangeSet>,
    pub setup: Option<Setup>,
}

/// Enough to seal a view that a killed supervisor left open.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ViewId {
    /// Also names the record that sealing makes.
    pub(crate) id: Id,
    pub(crate) start: ChangeSet,
    pub(crate) setup: Option<Setup>,
    pub(crate) opened: Time,
    pub(crate) boot: Option<Id>,
    pub(crate) snapshot: Id,
    /// Which copy of the pool it is, unless it is an overlay.
    pub(crate) copy: Option<usize>,
    /// For the project itself: the number of the snapshot that was taken of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) in_place: Option<u64>,
}

impl ViewId {
    /// What setup made is a chain of records too, apart from the run's.
    pub(crate) fn setup_tree(&self) -> Tree {
        Tree(self.setup.map(|Setup(id)| id))
    }
}
