//! `run`: one load, described by options.

use anyhow::Result;

use crate::address::Address;
use crate::load::Load;
use crate::report::Format;
use crate::scenario;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to publish
    from: Address,
    /// Where to subscribe [default: FROM]
    to: Option<Address>,
    /// The broker's process id, to report its CPU and memory
    #[arg(long)]
    pid: Option<u32>,
    #[command(flatten)]
    load: Load,
}

impl Args {
    pub(crate) fn execute(self, format: Format) -> Result<()> {
        scenario::run(&self.load, &self.from, self.to.as_ref().unwrap_or(&self.from), self.pid)?
            .conclude(format)
    }
}
