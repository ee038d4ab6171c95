//! `ganger -p`.

use ganger_runtime::Order;

use crate::args::Options;
use crate::error::Result;
use crate::here::Here;
use crate::{drive, input};

pub(crate) async fn run(prompt: &str, options: &Options, here: &Here) -> Result<u8> {
    drive::order(Order::Ask(input::with_standard_input(prompt)?), options, here).await
}
