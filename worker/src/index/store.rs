//! An index in SQLite. It holds names, places and terms, but no text.

use std::path::Path;

use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags, Params, Result, Row, params, params_from_iter};

use super::{FileId, Record, Symbol, words};

/// Goes up whenever the same file would be indexed in another way.
const VERSION: i32 = 4;

/// A draft is thrown away unless it is finished, so nothing needs a journal. Terms are
/// flushed in batches that fit the processor's cache, and seldom merged.
const TABLES: &str = "
    PRAGMA journal_mode = OFF;
    PRAGMA synchronous = OFF;
    PRAGMA cache_size = -65536;
    CREATE TABLE IF NOT EXISTS files (
        id INTEGER PRIMARY KEY, path TEXT, stamp INTEGER, hash BLOB, size INTEGER
    );
    CREATE TABLE IF NOT EXISTS symbols (
        file INTEGER, place INTEGER, name TEXT COLLATE NOCASE, owner TEXT, depth INTEGER,
        line INTEGER, last_line INTEGER, extends INTEGER, PRIMARY KEY (file, place)
    ) WITHOUT ROWID;
    CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5(
        text, content = '', contentless_delete = 1, detail = none, tokenize = ascii
    );
    INSERT INTO terms (terms, rank) VALUES ('hashsize', 4000000), ('automerge', 0), ('crisismerge', 64);
";

/// What a changed file gives the index.
pub(super) struct Content {
    pub(super) symbols: Vec<Symbol>,
    pub(super) vocabulary: String,
}

pub(crate) enum Which<'a> {
    All,
    In(FileId),
    /// In any letter case.
    Named(&'a str),
    Containing(&'a str),
}

pub(super) struct Store(Connection);

impl Store {
    /// A finished index is only ever replaced, so that its readers need no locks.
    pub(super) fn read(path: &Path) -> Option<Self> {
        let address = format!("{}?immutable=1", url::Url::from_file_path(path).ok()?);
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let db = Connection::open_with_flags(address, flags).ok()?;
        let version = db.pragma_query_value(None, "user_version", |row| row.get(0));
        (version == Ok(VERSION)).then_some(Self(db))
    }

    /// An empty path makes a temporary one.
    pub(super) fn write(path: &Path) -> Result<Self> {
        let db = Connection::open(path)?;
        db.execute_batch(TABLES)?;
        db.pragma_update(None, "user_version", VERSION)?;
        db.execute_batch("BEGIN")?;
        Ok(Self(db))
    }

    pub(super) fn finish(&self) -> Result<()> {
        self.0.execute_batch("COMMIT")
    }

    pub(super) fn add(&self, path: &str, record: &Record, content: &Content) -> Result<()> {
        let Record { id, stamp, hash, size } = record;
        let file = params![id, path, stamp, hash, size];
        self.0.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?)", file)?;
        let terms = (id, &content.vocabulary);
        self.0.execute("INSERT INTO terms (rowid, text) VALUES (?, ?)", terms)?;
        let mut insert = self.0.prepare("INSERT INTO symbols VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?;
        for (place, symbol) in (0..).zip(&content.symbols) {
            let Symbol { name, owner, depth, line, last_line, extends } = symbol;
            insert.execute(params![id, place, name, owner, depth, line, last_line, extends])?;
        }
        Ok(())
    }

    pub(super) fn restamp(&self, record: &Record) -> Result<()> {
        let change = (record.stamp, record.id);
        self.0.execute("UPDATE files SET stamp = ? WHERE id = ?", change).map(drop)
    }

    pub(super) fn remove(&self, id: FileId) -> Result<()> {
        if self.0.execute("DELETE FROM files WHERE id = ?", [id])? > 0 {
            self.0.execute("DELETE FROM symbols WHERE file = ?", [id])?;
            self.0.execute("DELETE FROM terms WHERE rowid = ?", [id])?;
        }
        Ok(())
    }

    pub(super) fn files(&self) -> Result<Vec<(String, Record)>> {
        self.rows("SELECT path, id, stamp, hash, size FROM files", [], |row| {
            let (path, id, stamp, hash, size) = row.try_into()?;
            Ok((path, Record { id, stamp, hash, size }))
        })
    }

    pub(super) fn symbols(&self, which: &Which) -> Result<Vec<(FileId, Symbol)>> {
        let (condition, values): (_, Vec<Value>) = match *which {
            Which::All => ("true", vec![]),
            Which::In(file) => ("file = ?", vec![file.into()]),
            // The terms lead to the files, which spares an index of names.
            Which::Named(name) if let Some(term) = words::key(name) => (
                "name = ? AND file IN (SELECT rowid FROM terms WHERE terms MATCH ?)",
                vec![name.to_owned().into(), phrase(&term).into()],
            ),
            Which::Named(name) => ("name = ?", vec![name.to_owned().into()]),
            Which::Containing(part) => {
                ("instr(lower(name), lower(?))", vec![part.to_owned().into()])
            }
        };
        let columns = "file, name, owner, depth, line, last_line, extends";
        let query = format!("SELECT {columns} FROM symbols WHERE {condition}");
        self.rows(&query, params_from_iter(values), |row| {
            let (file, name, owner, depth, line, last_line, extends) = row.try_into()?;
            Ok((file, Symbol { name, owner, depth, line, last_line, extends }))
        })
    }

    pub(super) fn holding(&self, term: &str) -> Result<Vec<FileId>> {
        self.rows("SELECT rowid FROM terms WHERE terms MATCH ?", [phrase(term)], |row| row.get(0))
    }

    fn rows<T>(
        &self,
        query: &str,
        values: impl Params,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.0.prepare(query)?.query_map(values, read)?.collect()
    }
}

/// A term has no quote in it.
fn phrase(term: &str) -> String {
    format!("\"{term}\"")
}
