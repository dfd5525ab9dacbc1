//! Where results go: never onto an input, and never half written under their name.

use std::{
    io::{
        IsTerminal, {self},
    },
    path::{Path, PathBuf},
};

use same_file::Handle;
use unhum_audio_file::is_standard_stream;
use unhum_core::{Error, Result};

use crate::place::{Draft, OpenPlace, Place};

/// WAV under one of these names would mislead every program that trusts the name.
const OTHER_FORMATS: [&str; 12] =
    ["flac", "aif", "aiff", "aifc", "mp3", "ogg", "opus", "m4a", "aac", "caf", "w64", "mp4"];

/// A checked place for audio. Nothing is created until `open`.
pub struct Destination {
    path: PathBuf,
    may_replace: bool,
}

impl Destination {
    pub fn new(path: &Path, inputs: &[&Path], may_replace: bool) -> Result<Self> {
        refuse_inputs(path, inputs)?;
        let ending = path.extension().unwrap_or_default();
        let fault = if is_standard_stream(path) {
            io::stdout()
                .is_terminal()
                .then(|| "standard output is a terminal; pipe it on, or name a file".into())
        } else if let Err(error) = Place::of(path) {
            return Err(explain(path, error));
        } else if OTHER_FORMATS.iter().any(|other| ending.eq_ignore_ascii_case(other)) {
            Some(format!(
                "unhum writes WAV; name the output {}, or pipe `-o -` into an encoder",
                path.with_extension("wav").display()
            ))
        } else {
            None
        };
        let destination = Self { path: path.into(), may_replace };
        fault.map_or_else(|| destination.refuse_existing(), |fault| Err(Error::Usage(fault)))?;
        Ok(destination)
    }

    pub fn open(&self) -> Result<OpenPlace> {
        if is_standard_stream(&self.path) {
            return Ok(OpenPlace::Stream(Box::new(io::stdout())));
        }
        Place::of(&self.path).and_then(|place| place.open()).map_err(|error| self.explain(error))
    }

    /// Gives a finished file its name, unless another has taken it meanwhile.
    pub fn commit(&self, file: Draft) -> Result<()> {
        self.refuse_existing()?;
        file.commit().map_err(|error| self.explain(error))
    }

    pub fn explain(&self, error: io::Error) -> Error {
        let name = if is_standard_stream(&self.path) { Path::new("standard output") } else { &self.path };
        explain(name, error)
    }

    fn refuse_existing(&self) -> Result<()> {
        if self.may_replace || is_standard_stream(&self.path) || !self.path.is_file() {
            return Ok(());
        }
        let exists =
            io::Error::new(io::ErrorKind::AlreadyExists, "it exists already; give --force to replace it");
        Err(Error::io(&self.path)(exists))
    }
}

fn explain(name: &Path, error: io::Error) -> Error {
    let cure = match error.kind() {
        io::ErrorKind::IsADirectory => return Error::Usage(format!("{}: {error}", name.display())),
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => {
            "make room, or write to another disk"
        }
        io::ErrorKind::NotFound => "make its folder first",
        io::ErrorKind::InvalidFilename => "choose a shorter name",
        io::ErrorKind::BrokenPipe => "the program that was reading it has stopped",
        _ => "choose another place for the output",
    };
    Error::io(name)(io::Error::new(error.kind(), format!("{error}; {cure}")))
}

/// Refuses an output that is one of `inputs`, by whatever path, link or redirection.
pub fn refuse_inputs(output: &Path, inputs: &[&Path]) -> Result<()> {
    // Opening anything but a plain file could wait for ever, and only a plain file has content to lose.
    let identity = |path: &Path, standard: fn() -> io::Result<Handle>| {
        let handle = if is_standard_stream(path) {
            standard()
        } else {
            Handle::from_path(Some(path).filter(|path| path.is_file())?)
        };
        handle.ok().filter(|handle| handle.as_file().metadata().is_ok_and(|metadata| metadata.is_file()))
    };
    let Some(target) = identity(output, Handle::stdout) else { return Ok(()) };
    match inputs.iter().find(|input| identity(input, Handle::stdin).as_ref() == Some(&target)) {
        Some(input) => Err(Error::Usage(format!(
            "the output {} is the same file as the input {}, and an input is never replaced; choose another name",
            output.display(),
            input.display()
        ))),
        None => Ok(()),
    }
}

/// Refuses, before the work, a place where a small file could not be saved, or that one of `others` has.
#[cfg(feature = "cli")]
pub fn check_place(path: &Path, others: &[&Path]) -> Result<()> {
    refuse_inputs(path, others)?;
    let place = Place::of(path).map_err(|error| explain(path, error))?;
    let shares =
        |other: &Path| !is_standard_stream(other) && Place::of(other).is_ok_and(|other| other == place);
    match others.iter().find(|other| shares(other)) {
        Some(other) => Err(Error::Usage(format!(
            "{} and {} are the same file; choose another name for one",
            path.display(),
            other.display()
        ))),
        None => place.rehearse().map_err(|error| explain(path, error)),
    }
}

/// Writes a small file whole, or not at all.
#[cfg(feature = "cli")]
pub fn save(path: &Path, bytes: impl AsRef<[u8]>, inputs: &[&Path]) -> Result<()> {
    refuse_inputs(path, inputs)?;
    Place::of(path).and_then(|place| place.save(bytes.as_ref())).map_err(|error| explain(path, error))
}
