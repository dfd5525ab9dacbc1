//! The arguments that several commands share.

use std::{ffi::OsString, path::PathBuf};

use clap::{
    Arg, ArgAction, ArgMatches, Command, ValueHint,
    builder::{OsStringValueParser, TypedValueParser},
    error::ErrorKind,
};
use unhum_core::Result;

use crate::config::{
    Config, LiveConfig,
    table::{Given, Key},
    usage::{EVERY, Form},
    value::Parsed,
};

const SHARED_HEADING: &str = "Settings";

/// The recording to work on.
#[derive(clap::Args)]
pub struct Inputs {
    /// The recording to clean: WAV, FLAC or AIFF, or - for standard input
    pub primary: PathBuf,

    /// A recording of the noise alone, made at the same time; each channel is a reference
    #[arg(conflicts_with = "no_reference")]
    pub reference: Option<PathBuf>,
}

/// `--config`, and a flag for each key that a command has.
pub struct Flags<const COMMAND: u8> {
    pub config: Option<PathBuf>,
    /// What the flags say, without the config file.
    pub given: Config,
}

impl<const COMMAND: u8> Flags<COMMAND> {
    /// The config file with these flags laid over it.
    pub fn load(&self) -> Result<Config> {
        let file = self.config.as_ref().map(Config::load).transpose()?;
        Ok(file.unwrap_or_default().overlay(&self.given))
    }

    fn own<T>(keys: &'static [Key<T>]) -> impl Iterator<Item = &'static Key<T>> {
        keys.iter().filter(|key| key.usage.commands & COMMAND != 0)
    }

    fn read<T: Default>(keys: &'static [Key<T>], matches: &ArgMatches) -> Parsed<T> {
        let mut table = T::default();
        for key in Self::own(keys) {
            if let Some(texts) = matches.get_raw(key.name) {
                (key.read)(&mut table, Given::Text(&texts.collect::<Vec<_>>().join(",".as_ref())))?;
            }
        }
        Ok(table)
    }
}

fn flag<T: Default>(key: &'static Key<T>) -> Arg {
    // So that clap names the flag whose value is wrong.
    let checked = |text: OsString| (key.read)(&mut T::default(), Given::Text(&text));
    let flag = Arg::new(key.name)
        .long(key.name.replace('_', "-"))
        .help(key.usage.help.trim())
        .help_heading((key.usage.commands == EVERY).then_some(SHARED_HEADING))
        .value_parser(OsStringValueParser::new().try_map(checked));
    match key.usage.form {
        Form::Switch => flag.num_args(0).default_missing_value("true"),
        Form::One(name) => flag.value_name(name).allow_negative_numbers(true),
        Form::List(name) => flag.value_name(name).action(ArgAction::Append),
        Form::File => flag.value_name("FILE").value_hint(ValueHint::FilePath),
    }
}

impl<const COMMAND: u8> clap::Args for Flags<COMMAND> {
    fn augment_args(command: Command) -> Command {
        let config = Arg::new("config")
            .long("config")
            .value_name("FILE")
            .value_parser(clap::value_parser!(PathBuf))
            .help("A TOML file whose keys are these flags' names; flags win over it")
            .help_heading(SHARED_HEADING);
        let flags = Self::own(Config::KEYS).map(flag).chain(Self::own(LiveConfig::KEYS).map(flag));
        command.arg(config).args(flags.map(|flag| match flag.get_id().as_str() {
            // clap takes `-1e-3` for no number.
            "step" => flag.allow_hyphen_values(true),
            "no_reference" => flag.conflicts_with("reference_channel"),
            _ => flag,
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const COMMAND: u8> clap::FromArgMatches for Flags<COMMAND> {
    fn from_arg_matches(matches: &ArgMatches) -> std::result::Result<Self, clap::Error> {
        let refuse = |cause| clap::Error::raw(ErrorKind::ValueValidation, cause);
        let live = Self::read(LiveConfig::KEYS, matches).map_err(refuse)?;
        let given = Config { live, ..Self::read(Config::KEYS, matches).map_err(refuse)? };
        Ok(Self { config: matches.get_one("config").cloned(), given })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> std::result::Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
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
