//! `ganger -p`.

use ganger_runtime::Order;
use ganger_runtime::thread::Footing;

use crate::args::Options;
use crate::error::Result;
use crate::here::Here;
use crate::session::WhichSession;
use crate::{drive, input};

pub(crate) async fn run(
    prompt: &str,
    session: &WhichSession,
    options: &Options,
    here: &Here,
) -> Result<u8> {
    let text = input::with_standard_input(prompt)?;
    match session.open(here, Footing::Views)? {
        Some(thread) => drive::turn(&thread, &text, options, here).await,
        None => drive::order(Order::Ask(text), options, here).await,
    }
}
