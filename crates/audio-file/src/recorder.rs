//! A float WAV file that is written as the sound happens.

use std::{fs::File, io, path::Path};

use unhum_core::{Error, Result};

use crate::{iff::WavWriter, layout::FrameLayout};

impl WavWriter<File> {
    /// Starts a file of `F32` samples. One that exists is never replaced.
    pub fn create_new(path: &Path, layout: FrameLayout) -> Result<Self> {
        let file = File::create_new(path).map_err(Error::io(path))?;
        let mut writer = Self::new(file, layout, &[], None).map_err(Error::io(path))?;
        writer.write_now(&[]).map_err(Error::io(path))?;
        Ok(writer)
    }

    /// Appends whole interleaved frames.
    pub fn write_samples(&mut self, samples: &[f32]) -> io::Result<()> {
        self.write_now(&samples.iter().flat_map(|sample| sample.to_le_bytes()).collect::<Vec<_>>())
    }

    /// Makes the header true of the audio so far.
    pub fn flush(&mut self) -> io::Result<()> {
        self.revise_header(0)
    }

    /// Makes the header true, and waits until the disk has it all.
    pub fn finish(self) -> io::Result<()> {
        self.end_file(&[])?.sync_all()
    }
}
