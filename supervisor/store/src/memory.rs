//! Facts that outlive a run, in SQLite. Deleting one only marks it, so that it can be restored.

use std::path::{Path, PathBuf};

use ganger_sandbox::make_private_folder;
use jiff::Timestamp;
use rusqlite::TransactionBehavior::Immediate;
use rusqlite::{Connection, OptionalExtension, Params, Row, Transaction, params};
use rusqlite_migration::{M, Migrations};

use crate::error::{StoreError, at};

/// `project` is empty for a global fact.
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS facts (
        id INTEGER PRIMARY KEY, project TEXT NOT NULL, text TEXT NOT NULL,
        deleted INTEGER NOT NULL DEFAULT 0, UNIQUE (project, text));
    CREATE TABLE IF NOT EXISTS changes (
        fact INTEGER NOT NULL REFERENCES facts, time INTEGER NOT NULL,
        action INTEGER NOT NULL, author TEXT NOT NULL);";

/// The facts of one project, and the global ones. Its methods block.
#[derive(Debug, Clone)]
pub struct Memory {
    state: PathBuf,
    project: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Project,
    Global,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fact {
    pub id: i64,
    pub scope: Scope,
    pub text: String,
    pub deleted: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Saved = 0,
    Deleted = 1,
    Restored = 2,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub time: Timestamp,
    pub action: Action,
    /// [`Memory::USER`], or the id of a run.
    pub author: String,
    pub fact: Fact,
}

type Fallible<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

impl Memory {
    pub const USER: &str = "user";

    pub fn new(state: &Path, project: &Path) -> Self {
        Self { state: state.to_owned(), project: project.to_string_lossy().into_owned() }
    }

    /// Oldest first.
    pub fn facts(&self) -> Result<Vec<Fact>, StoreError> {
        Ok(self.history()?.into_iter().filter(|fact| !fact.deleted).collect())
    }

    /// With those that were deleted.
    pub fn history(&self) -> Result<Vec<Fact>, StoreError> {
        self.select("SELECT * FROM facts WHERE project IN ('', ?) ORDER BY id", fact)
    }

    /// Who changed what, oldest first.
    pub fn audit(&self) -> Result<Vec<Change>, StoreError> {
        let sql = "SELECT * FROM changes JOIN facts ON id = fact WHERE project IN ('', ?)
                   ORDER BY changes.rowid";
        self.select(sql, |row| {
            let action = match row.get("action")? {
                0 => Action::Saved,
                1 => Action::Deleted,
                _ => Action::Restored,
            };
            let time = Timestamp::from_second(row.get("time")?).unwrap_or_default();
            Ok(Change { time, action, author: row.get("author")?, fact: fact(row)? })
        })
    }

    /// Returns the fact's id. The same words are kept once.
    pub fn save(&self, text: &str, scope: Scope, author: &str) -> Result<i64, StoreError> {
        self.write(|db| {
            let key = [self.owner(scope), text];
            let sql = "INSERT INTO facts (project, text) VALUES (?, ?)
                       ON CONFLICT DO UPDATE SET deleted = 0 WHERE deleted RETURNING id";
            if let Some(id) = db.query_row(sql, key, |row| row.get(0)).optional()? {
                return log(db, id, Action::Saved, author).map(|()| id);
            }
            db.query_row("SELECT id FROM facts WHERE project = ? AND text = ?", key, |it| it.get(0))
        })
    }

    pub fn delete(&self, id: i64) -> Result<(), StoreError> {
        self.mark_one(id, Action::Deleted)
    }

    pub fn restore(&self, id: i64) -> Result<(), StoreError> {
        self.mark_one(id, Action::Restored)
    }

    /// Deletes the facts of one scope, and returns how many they were.
    pub fn clear(&self, scope: Scope) -> Result<usize, StoreError> {
        self.mark(Action::Deleted, "project = ?2", params![true, self.owner(scope)])
    }

    fn mark_one(&self, id: i64, action: Action) -> Result<(), StoreError> {
        if !self.history()?.iter().any(|fact| fact.id == id) {
            return Err(StoreError::NoSuchFact(id));
        }
        self.mark(action, "id = ?2", params![action == Action::Deleted, id]).map(drop)
    }

    fn mark(&self, action: Action, which: &str, params: impl Params) -> Result<usize, StoreError> {
        let sql =
            format!("UPDATE facts SET deleted = ?1 WHERE deleted != ?1 AND {which} RETURNING id");
        self.write(|db| {
            let mut statement = db.prepare(&sql)?;
            let ids = statement.query_map(params, |row| row.get(0))?;
            let ids = ids.collect::<Result<Vec<i64>, _>>()?;
            ids.iter().try_for_each(|&id| log(db, id, action, Self::USER)).map(|()| ids.len())
        })
    }

    fn owner(&self, scope: Scope) -> &str {
        if scope == Scope::Global { "" } else { &self.project }
    }

    fn file(&self) -> PathBuf {
        self.state.join("memory.db")
    }

    /// Reading never creates the database.
    fn select<T>(
        &self,
        sql: &str,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, StoreError> {
        if !self.file().exists() {
            return Ok(Vec::new());
        }
        self.open(|db| {
            Ok(db.prepare(sql)?.query_map([&self.project], read)?.collect::<Result<_, _>>()?)
        })
    }

    fn write<T>(
        &self,
        work: impl FnOnce(&Transaction) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        let private = make_private_folder(&self.state);
        private.map_err(at(&self.state))?;
        self.open(|db| {
            let transaction = db.transaction_with_behavior(Immediate)?;
            let done = work(&transaction)?;
            transaction.commit()?;
            Ok(done)
        })
    }

    fn open<T>(&self, work: impl FnOnce(&mut Connection) -> Fallible<T>) -> Result<T, StoreError> {
        let opened = || {
            let mut db = Connection::open(self.file())?;
            // Two processes may both find it new, and the second must wait and not fail.
            db.set_transaction_behavior(Immediate);
            Migrations::new(vec![M::up(SCHEMA)]).to_latest(&mut db)?;
            work(&mut db)
        };
        opened().map_err(std::io::Error::other).map_err(at(&self.file()))
    }
}

fn fact(row: &Row) -> rusqlite::Result<Fact> {
    let global = row.get::<_, String>("project")?.is_empty();
    let scope = if global { Scope::Global } else { Scope::Project };
    Ok(Fact { id: row.get("id")?, scope, text: row.get("text")?, deleted: row.get("deleted")? })
}

fn log(db: &Transaction, fact: i64, action: Action, author: &str) -> rusqlite::Result<()> {
    let row = params![fact, Timestamp::now().as_second(), action as i64, author];
    db.execute("INSERT INTO changes VALUES (?, ?, ?, ?)", row).map(drop)
}
