//! Where results go: never onto an input, and never half written under their name.

use std::{
    fs::{self, File},
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
};

use atomic_write_file::AtomicWriteFile;
use same_file::Handle;

use super::is_standard_stream;
use crate::error::{Error, Result};

/// WAV under one of these names would mislead every program that trusts the name.
const OTHER_FORMATS: [&str; 12] =
    ["flac", "aif", "aiff", "aifc", "mp3", "ogg", "opus", "m4a", "aac", "caf", "w64", "mp4"];

/// A checked place for audio. Nothing is created until `open`.
pub struct Destination {
    path: PathBuf,
    may_replace: bool,
}

pub enum Opened {
    /// It takes its name when committed.
    File(AtomicWriteFile),
    /// Standard output, a named pipe or a device.
    Stream(Box<dyn Write>),
}

impl Destination {
    pub fn new(path: &Path, inputs: &[&Path], may_replace: bool) -> Result<Self> {
        refuse_inputs(path, inputs)?;
        let ending = path.extension().unwrap_or_default();
        let fault = if is_standard_stream(path) {
            io::stdout()
                .is_terminal()
                .then(|| "standard output is a terminal; pipe it on, or name a file".into())
        } else if path.is_dir() {
            Some(format!("{} is a folder; name the file to write in it", path.display()))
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

    pub fn open(&self) -> Result<Opened> {
        if is_standard_stream(&self.path) {
            Ok(Opened::Stream(Box::new(io::stdout())))
        } else if self.path.exists() && !self.path.is_file() {
            File::options().write(true).open(&self.path).map(|device| Opened::Stream(Box::new(device)))
        } else {
            begin(&self.path).map(Opened::File)
        }
        .map_err(|error| self.explain(error))
    }

    /// Gives a finished file its name, unless another has taken it meanwhile.
    pub fn commit(&self, file: AtomicWriteFile) -> Result<()> {
        self.refuse_existing()?;
        file.commit().map_err(|error| self.explain(error))
    }

    pub fn explain(&self, error: io::Error) -> Error {
        let name = if is_standard_stream(&self.path) { Path::new("standard output") } else { &self.path };
        let cure = match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => {
                "make room, or write to another disk"
            }
            io::ErrorKind::NotFound => "make its folder first",
            io::ErrorKind::BrokenPipe => "the program that was reading it has stopped",
            _ => "choose another place for the output",
        };
        Error::io(name)(io::Error::new(error.kind(), format!("{error}; {cure}")))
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

/// Writes a small file whole, or not at all.
#[cfg(feature = "cli")]
pub fn save(path: &Path, bytes: impl AsRef<[u8]>, inputs: &[&Path]) -> Result<()> {
    refuse_inputs(path, inputs)?;
    let write = |mut file: AtomicWriteFile| file.write_all(bytes.as_ref()).and_then(|()| file.commit());
    begin(path).and_then(write).map_err(Error::io(path))
}

/// Where `path` is a link, it is the file behind it that will be replaced.
fn begin(path: &Path) -> io::Result<AtomicWriteFile> {
    AtomicWriteFile::open(fs::canonicalize(path).unwrap_or_else(|_| path.into()))
}
