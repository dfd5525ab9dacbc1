//! Notices when a config has been saved.
//!
//! It reads the file by its name, again and again. That sees every way of saving, on every system:
//! in place, by renaming, or behind a link.

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use unhum_core::{Error, Result};

use crate::config::Config;

/// A file must stay the same this long: longer is surer that the editor has finished, shorter answers sooner.
const SETTLE: Duration = Duration::from_millis(100);

pub struct Watch {
    path: PathBuf,
    /// `None` while the file cannot be read.
    contents: Option<Vec<u8>>,
    changed: Option<Instant>,
}

impl Watch {
    /// `None` for what can be read only once, such as a pipe.
    pub fn new(path: &Path) -> Option<Self> {
        path.is_file().then(|| Self { path: path.into(), contents: fs::read(path).ok(), changed: None })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The new config, once for each save.
    pub fn poll(&mut self, now: Instant) -> Option<Result<Config>> {
        let contents = fs::read(&self.path).ok();
        if contents != self.contents {
            (self.contents, self.changed) = (contents, Some(now));
        }
        self.changed.take_if(|changed| now - *changed >= SETTLE)?;
        Some(match &self.contents {
            // An empty config is valid, but this is a save that has failed or is not over.
            Some(bytes) if bytes.is_empty() => Err(Error::Usage(format!("{} is empty", self.path.display()))),
            _ => Config::load(&self.path),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_save_counts_once_and_only_when_it_is_whole() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("live.toml");
        fs::write(&path, "taps = 1").unwrap();
        let (mut watch, start) = (Watch::new(&path).unwrap(), Instant::now());
        let mut taps_at =
            |ms| watch.poll(start + Duration::from_millis(ms)).map(|config| config.map(|c| c.taps).ok());
        assert_eq!(taps_at(1000), None);

        fs::remove_file(&path).unwrap();
        assert_eq!(taps_at(1025), None);
        fs::write(&path, "taps = 2").unwrap();
        assert_eq!(taps_at(1050), None);
        fs::write(&path, "taps = 256").unwrap();
        assert_eq!([1125, 1200, 1225, 2000].map(&mut taps_at), [None, None, Some(Some(Some(256))), None]);

        fs::write(&path, "").unwrap();
        assert_eq!([3000, 3100].map(&mut taps_at), [None, Some(None)]);
    }
}
