//! Where a path that is to be written leads, and writing there whole or not at all.

use std::{
    fs::{
        File, Metadata, {self},
    },
    io::{
        ErrorKind, Seek, SeekFrom, Write, {self},
    },
    path::{Path, PathBuf, is_separator},
};

use atomic_write_file::AtomicWriteFile;

/// As much as `AtomicWriteFile` adds to a name while it works.
const WORKING_SUFFIX: &str = "..XXXXXX";

#[derive(PartialEq)]
pub enum Place {
    /// A plain file behind any links, which need not exist yet.
    File(PathBuf),
    /// A named pipe or a device, which is written into and never replaced.
    Stream(PathBuf),
}

pub enum OpenPlace {
    File(Draft),
    Stream(Box<dyn Write>),
}

impl Place {
    /// Refuses a folder, and a name that no file can have. Nothing is opened.
    pub fn of(path: &Path) -> io::Result<Self> {
        let folder = || io::Error::new(ErrorKind::IsADirectory, "it names a folder; name the file to write");
        if matches!(path.to_string_lossy().rsplit(is_separator).next(), Some("" | "." | "..")) {
            return Err(folder());
        }
        match fs::metadata(path) {
            Ok(found) if found.is_dir() => Err(folder()),
            Ok(found) if found.is_file() => fs::canonicalize(path).map(Self::File),
            Ok(_) => Ok(Self::Stream(path.into())),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let parent =
                    path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
                let parent = fs::canonicalize(parent).unwrap_or_else(|_| parent.into());
                match fs::read_link(path) {
                    Ok(target) => Self::of(&parent.join(target)),
                    Err(_) => Ok(Self::File(parent.join(path.file_name().unwrap_or_default()))),
                }
            }
            Err(error) => Err(error),
        }
    }

    pub fn open(&self) -> io::Result<OpenPlace> {
        match self {
            Self::File(path) => Draft::new(path).map(OpenPlace::File),
            Self::Stream(path) => Ok(OpenPlace::Stream(Box::new(File::options().write(true).open(path)?))),
        }
    }

    /// Fails now if writing would fail later, as far as that can be told without leaving a trace.
    #[cfg(feature = "cli")]
    pub fn rehearse(&self) -> io::Result<()> {
        match self {
            Self::File(path) => Draft::new(path).map(drop),
            Self::Stream(_) => Ok(()),
        }
    }

    #[cfg(feature = "cli")]
    pub fn save(&self, bytes: &[u8]) -> io::Result<()> {
        match self.open()? {
            OpenPlace::File(mut draft) => draft.write_all(bytes).and_then(|()| draft.commit()),
            OpenPlace::Stream(mut stream) => stream.write_all(bytes),
        }
    }
}

/// A file that takes its name when it is committed, with the owner and the mode of any that it replaces.
pub struct Draft {
    file: AtomicWriteFile,
    path: PathBuf,
    /// A name that it has on the way, where its own is too long to be added to.
    stopover: Option<PathBuf>,
}

impl Draft {
    fn new(path: &Path) -> io::Result<Self> {
        let mut working_name = path.as_os_str().to_owned();
        working_name.push(WORKING_SUFFIX);
        let too_long =
            fs::metadata(working_name).is_err_and(|error| error.kind() == ErrorKind::InvalidFilename);
        let stopover = too_long.then(|| path.with_file_name(format!(".unhum-{:016x}", fastrand::u64(..))));
        let file = AtomicWriteFile::open(stopover.as_deref().unwrap_or(path))?;
        if too_long && let Ok(old) = fs::metadata(path) {
            inherit(file.as_file(), &old)?;
        }
        Ok(Self { file, path: path.into(), stopover })
    }

    pub fn commit(self) -> io::Result<()> {
        self.file.commit()?;
        let Some(stopover) = self.stopover else { return Ok(()) };
        fs::rename(&stopover, self.path).inspect_err(|_| drop(fs::remove_file(&stopover)))
    }
}

fn inherit(file: &File, old: &Metadata) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root may give a file away.
        let _ = fchown(file, Some(old.uid()), Some(old.gid()));
    }
    file.set_permissions(old.permissions())
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Seek for Draft {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}
