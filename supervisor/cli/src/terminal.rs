//! The interactive terminal: a client of the runtime, like any command.
//!
//! [`app::App`] holds the state, and changes it for each key and each piece of news from the work
//! that goes on meanwhile. This file opens the terminal and runs the loop.

mod app;
mod dialog;
mod draw;
mod input;
mod keymap;
mod shell;
mod slash;
mod surface;
mod tty;
mod view;
mod work;

use std::io::{self, IsTerminal};
use std::time::Duration;

use ganger_runtime::thread::{Footing, Thread};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};

use self::app::App;
use self::input::keys::{Decoder, Key};
use self::surface::{Manner, Surface};
use self::tty::{Keyboard, Raw};
use self::work::News;
use crate::args::Options;
use crate::error::{Error, Result, status};
use crate::here::Here;
use crate::session::WhichSession;
use crate::signals::Signals;

const FRAME: Duration = Duration::from_millis(50);
const INTERRUPTED: u8 = 130;

pub(crate) async fn run(
    session: &WhichSession,
    plain: bool,
    options: &Options,
    here: &Here,
) -> Result<u8> {
    if !io::stdin().is_terminal() {
        return Err(Error::refused(
            "standard input is no terminal: give a task with -p, or a command",
        ));
    }
    let thread = session.open(here, Footing::InPlace)?;
    let thread =
        thread.unwrap_or_else(|| Thread::new(&here.runtime, &here.project, Footing::InPlace));
    let no_colour = here.host().env.get("NO_COLOR").is_some_and(|value| !value.is_empty());
    let plain = plain || no_colour || console::is_dumb() || !io::stdout().is_terminal();
    let (post, news) = unbounded_channel();
    let surface = Surface::open(if plain { Manner::Plain } else { Manner::Rich });
    let mut app = App::new(here.clone(), options, thread, surface, post)?;
    // Before raw mode, so that no signal can leave the terminal in it.
    let signals = Signals::catch()?;
    let raw =
        (!plain).then(Raw::enter).transpose().map_err(Error::at("cannot set the terminal up"))?;
    let status = attend(&mut app, news, signals, raw.as_ref()).await;
    app.close().await;
    status
}

async fn attend(
    app: &mut App,
    mut news: UnboundedReceiver<News>,
    mut signals: Signals,
    raw: Option<&Raw>,
) -> Result<u8> {
    let mut keyboard = Keyboard::listen(raw.map_or_else(Decoder::of_lines, |_| Decoder::of_keys()));
    let mut resizes = signal(SignalKind::window_change())?;
    let mut frames = interval(FRAME);
    frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
    app.greet();
    app.draw();
    app.settle_in();
    app.draw();
    loop {
        if let Some(leaving) =
            app.leaving.filter(|it| app.work.is_none() || it.by <= Instant::now())
        {
            return Ok(leaving.status);
        }
        let draw_now = tokio::select! {
            key = keyboard.next(), if app.leaving.is_none() => {
                match (key, raw) {
                    (None, _) => app.leave(status::OK),
                    (Some(Key::Ctrl('z')), Some(raw)) => suspend(app, raw).await?,
                    (Some(key), _) => app.press(key),
                }
                !keyboard.has_more()
            }
            Some(news) = news.recv() => {
                app.hear(news);
                !app.is_moving()
            }
            _ = frames.tick(), if app.is_moving() => !app.surface.is_behind(),
            _ = resizes.recv() => true,
            status = signals.next() => {
                // In plain lines, Ctrl+C arrives as a signal.
                if status == INTERRUPTED && raw.is_none() && app.work.is_some() {
                    app.press(Key::Esc);
                } else {
                    app.leave(status);
                }
                true
            }
            () = sleep_until(app.leaving.map_or_else(Instant::now, |it| it.by)), if app.leaving.is_some() => false,
        };
        if draw_now {
            app.draw();
        }
    }
}

async fn suspend(app: &mut App, raw: &Raw) -> io::Result<()> {
    std::mem::replace(&mut app.surface, Surface::open(Manner::Rich)).close().await?;
    raw.suspend()
}
