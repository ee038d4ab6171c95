use std::path::{Path, PathBuf};
use std::{fs, io};

use clap::{Command, CommandFactory, ValueHint};
use clap_mangen::Man;

use crate::args::Cli;
use crate::error::{Error, Result, status};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Where to put them, such as ~/.local/share/man/man1
    #[arg(value_hint = ValueHint::DirPath)]
    folder: PathBuf,
}

impl Args {
    pub(crate) fn run(self) -> Result<u8> {
        let mut ganger = Cli::command().disable_help_subcommand(true);
        ganger.build();
        fs::create_dir_all(&self.folder)
            .and_then(|()| write_pages(ganger, &self.folder))
            .map_err(Error::at(self.folder.display()))?;
        Ok(status::OK)
    }
}

fn write_pages(mut command: Command, folder: &Path) -> io::Result<()> {
    for below in command.get_subcommands().filter(|below| !below.is_hide_set()) {
        write_pages(below.clone(), folder)?;
    }
    // The synopsis would otherwise spell out every setting.
    let usage = command.render_usage().to_string().replacen("Usage:", "", 1);
    // A flag that `-h` leaves out would have no description.
    let page = Man::new(command.override_usage(usage).mut_args(|arg| arg.hide_short_help(false)));
    page.source(concat!("ganger ", env!("CARGO_PKG_VERSION"))).generate_to(folder).map(drop)
}
