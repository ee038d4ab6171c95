//! The commands about what turns did to the project.

use ganger_runtime::Applied;
use ganger_runtime::thread::Snapshot;
use jiff::Timestamp;

use super::{indented, misused, remark};
use crate::commands::{apply, background, diff};
use crate::error::{Error, Result};
use crate::screen::table::{Table, plain};
use crate::screen::{Look, Tone, text};
use crate::terminal::app::App;
use crate::terminal::work::News;

pub(super) fn diff(app: &mut App, _: &str) -> Result<()> {
    let (thread, look) = (app.thread.clone(), app.inner_look());
    app.errand("comparing", async move {
        let patch = thread.diff().await?;
        if patch.is_empty() {
            return Ok(remark(look, "no turn has changed a file"));
        }
        Ok(String::from_utf8_lossy(&patch)
            .lines()
            .map(|line| look.paint(diff::tone(line), line))
            .collect())
    });
    Ok(())
}

pub(super) fn undo(app: &mut App, argument: &str) -> Result<()> {
    if !argument.is_empty() {
        return Err(misused("undo"));
    }
    let (thread, look) = (app.thread.clone(), app.inner_look());
    app.errand("undoing", async move { Ok(report(look, "taken back", &thread.undo().await?)) });
    Ok(())
}

pub(super) fn snapshot(app: &mut App, label: &str) -> Result<()> {
    let (thread, look, label) = (app.thread.clone(), app.inner_look(), label.to_owned());
    app.errand("working", async move {
        if label == "clean" {
            thread.clean_snapshots().await?;
            return Ok(remark(look, "the snapshots are deleted"));
        }
        let Snapshot { number, .. } = thread.snapshot(&label).await?;
        Ok(remark(look, &format!("`/restore {number}` brings the files back as they are now")))
    });
    Ok(())
}

pub(super) fn restore(app: &mut App, number: &str) -> Result<()> {
    let number =
        (!number.is_empty()).then(|| number.parse()).transpose().map_err(|_| misused("restore"))?;
    let (thread, look) = (app.thread.clone(), app.inner_look());
    app.errand("working", async move {
        Ok(match number {
            Some(number) => report(look, "restored", &thread.restore(number).await?),
            None => listing(look, &thread.snapshots().await?),
        })
    });
    Ok(())
}

pub(super) fn open(app: &mut App, port: &str) -> Result<()> {
    let ports = match port {
        "" => app.thread.ports(),
        port => vec![port.parse().map_err(|_| misused("open"))?],
    };
    if ports.is_empty() {
        return Err(Error::refused("no background command listens on a port"));
    }
    let (thread, look, post) = (app.thread.clone(), app.inner_look(), app.post.clone());
    tokio::spawn(async move {
        for port in ports {
            let said = match thread.open_port(port).await {
                Ok(address) => format!("port {port} is at http://{address}"),
                Err(error) => error.to_string(),
            };
            post.send(News::Lines(remark(look, &said))).ok();
        }
    });
    Ok(())
}

pub(super) fn task(app: &mut App, words: &str) -> Result<()> {
    let (here, context, look) = (app.here.clone(), app.context.clone(), app.inner_look());
    let words = words.to_owned();
    app.errand("working", async move {
        background::slash(&words, &here, &context, look).await.map(indented)
    });
    Ok(())
}

fn listing(look: Look, snapshots: &[Snapshot]) -> Vec<String> {
    if snapshots.is_empty() {
        return remark(look, "there is no snapshot yet");
    }
    let rows = snapshots.iter().map(|it| {
        let age = text::age(Timestamp::now().duration_since(it.time).unsigned_abs());
        vec![(Tone::Accent, it.number.to_string()), plain(age), plain(&it.label)]
    });
    indented(Table::new(&[">number", ">age", "snapshot"], rows).lines(look))
}

fn report(look: Look, done: &str, applied: &Applied) -> Vec<String> {
    apply::remarks(done, applied).iter().flat_map(|text| remark(look, text)).collect()
}
