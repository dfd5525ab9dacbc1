//! The arguments that several commands share.

use std::path::PathBuf;

use unhum_core::{Algorithm, Result, Step};

use crate::config::{Channel, Config, value};

/// What one flag names. Under this name, clap takes it for a single value.
type ChannelList = Vec<Channel>;

/// The recording to work on.
#[derive(clap::Args)]
pub struct Inputs {
    /// The recording to clean: WAV, FLAC or AIFF, or - for standard input
    pub primary: PathBuf,

    /// A recording of the noise alone, made at the same time
    #[arg(conflicts_with = "no_reference")]
    pub reference: Option<PathBuf>,
}

/// The flags of `process`, `live` and `tune`.
#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Settings")]
pub struct Common {
    /// A TOML file whose keys are these flags' names; flags win over it
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// How to cancel [default: auto, or lms where a step or taps is given]
    #[arg(long, value_name = "auto|lms|nlms", value_parser = value::algorithm)]
    algorithm: Option<Algorithm>,

    /// The length of the lms or nlms filter [default: 20 ms]
    #[arg(long, value_name = "N", value_parser = value::taps, allow_negative_numbers = true)]
    taps: Option<usize>,

    /// The step of lms or nlms [default: auto]
    #[arg(long, value_name = "ETA|auto", value_parser = value::step, allow_hyphen_values = true)]
    step: Option<Step>,

    /// The channels to clean, counted from 1, or a file's track names
    #[arg(long, value_name = "N[,N…]", value_parser = value::channel, value_delimiter = ',')]
    primary_channel: Option<Vec<Channel>>,

    /// The channels that hear only the noise, counted from 1, or a file's track names
    #[arg(long, value_name = "N[,N…]", value_parser = value::channels_or_name)]
    reference_channel: Vec<ChannelList>,

    /// Remove mains hum from every channel, with no reference
    #[arg(long, conflicts_with = "reference_channel")]
    no_reference: bool,

    /// The mains frequency, on a grid of neither 50 nor 60 Hz
    #[arg(long, value_name = "HZ", value_parser = value::mains, allow_negative_numbers = true)]
    mains: Option<f64>,

    /// Print the results on standard output as one JSON object
    #[arg(long)]
    json: bool,
}

impl Common {
    /// What these flags say, without the config file.
    pub fn flags(&self) -> Config {
        let mut flags = Config {
            algorithm: self.algorithm,
            taps: self.taps,
            step: self.step,
            mains: self.mains,
            primary_channel: self.primary_channel.clone(),
            no_reference: self.no_reference.then_some(true),
            json: self.json.then_some(true),
            ..Config::default()
        };
        flags.set_references(self.reference_channel.concat());
        flags
    }

    /// The config file with these flags laid over it.
    pub fn load(&self) -> Result<Config> {
        let file = self.config.as_ref().map(Config::load).transpose()?;
        Ok(file.unwrap_or_default().overlay(&self.flags()))
    }
}

/// The value of `--report`. Its ending is checked so that a forgotten value cannot replace a recording.
pub fn html_path(text: &str) -> std::result::Result<PathBuf, &'static str> {
    let path = PathBuf::from(text);
    match path.extension() {
        Some(ending) if ending.eq_ignore_ascii_case("html") || ending.eq_ignore_ascii_case("htm") => Ok(path),
        _ => Err("the report is a web page; give a name that ends in .html"),
    }
}
