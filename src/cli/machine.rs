//! The flags of `rivus mpc` that describe the parties and their network.

use rivus::mpc::{Network, Options};

#[derive(clap::Args)]
#[command(next_help_heading = "Parties and network")]
pub struct Machine {
    /// Have the tape run on just N parties [default: any that include those it names]
    #[arg(long, value_name = "N")]
    parties: Option<u32>,
    /// Plan for a network on which a message takes MS milliseconds, and give the expected time
    #[arg(long, value_name = "MS", requires = "bandwidth")]
    latency: Option<f64>,
    /// The megabits a second that this network carries, for all parties together
    #[arg(long, value_name = "MBIT", requires = "latency")]
    bandwidth: Option<f64>,
}

impl Machine {
    pub fn describe(&self, options: &mut Options) {
        options.parties = self.parties;
        options.network = self
            .latency
            .zip(self.bandwidth)
            .map(|(latency, bandwidth)| Network { latency, bandwidth });
    }
}
