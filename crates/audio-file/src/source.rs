//! One input, whatever its format, as interleaved little-endian frames.

use std::{
    fs::File,
    io::{
        BufReader, ErrorKind, IsTerminal, Read, Seek, SeekFrom, {self},
    },
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
};

use unhum_core::{Error, Result, limits, limits::within};

use crate::{
    decoded::Decoded,
    id3, iff,
    iff::{Coding, Header},
    is_standard_stream,
    layout::FrameLayout,
    metadata::Metadata,
    store::{Spool, Store},
    stream::{IffStream, Stream},
    trouble::Trouble,
};

pub struct AudioSource {
    /// What messages call it.
    pub name: String,
    pub layout: FrameLayout,
    pub metadata: Metadata,
    /// Whether it comes down a pipe, which may never end.
    pub is_pipe: bool,
    troubles: Vec<Trouble>,
    store: Mutex<Store>,
}

impl AudioSource {
    /// Reads the header, and none of the audio.
    pub fn open(path: &Path) -> Result<Self> {
        let source = if !is_standard_stream(path) {
            let name = path.display().to_string();
            Self::from_path(path, &name).map_err(|error| explain(&name, error))?
        } else if io::stdin().is_terminal() {
            return Err(Error::Usage(
                "standard input is a terminal; pipe audio into it, or name a file".into(),
            ));
        } else {
            let name = "standard input";
            Self::from_pipe(io::stdin(), name).map_err(|error| explain(name, error))?
        };
        within("the number of channels", source.layout.channels, &limits::CHANNELS)
            .and(within("the sample rate in Hz", source.layout.rate_hz, &limits::RATE_HZ))
            .map_err(|fault| {
                Error::Audio(format!("{}: {fault}; convert it, or check its header", source.name))
            })?;
        Ok(source)
    }

    fn from_path(path: &Path, name: &str) -> io::Result<Self> {
        let file = File::open(path)?;
        if !file.metadata()?.is_file() {
            return Self::from_pipe(file, name);
        }
        let mut reader = BufReader::new(file);
        let magic = read_magic(&mut reader)?;
        if !iff::is_iff(&magic) {
            let decoded = Decoded::from_stream(io::Cursor::new(magic).chain(reader))?;
            return Ok(Self::flowing(name, decoded.layout, decoded, false));
        }
        let Some(mut header) = Header::read(&magic, &mut reader)? else {
            let mut file = reader.into_inner();
            file.rewind()?;
            let decoded = Decoded::from_file(file)?;
            return Ok(Self::flowing(name, decoded.layout, decoded, false));
        };
        let offset = reader.stream_position()?;
        let (data_bytes, trouble) = header.measure(&mut reader)?;
        reader.seek(SeekFrom::Start(offset))?;
        header.survey(&mut (&mut reader).take(data_bytes))?;
        let (layout, metadata) = (header.layout, std::mem::take(&mut header.metadata));
        let store = if header.coding == Coding::Plain {
            let frames = data_bytes / layout.frame_bytes().max(1) as u64;
            Store::Seekable { file: reader.into_inner(), offset, frames }
        } else {
            reader.seek(SeekFrom::Start(offset))?;
            Store::flowing(IffStream::new(reader.take(data_bytes), header, None))
        };
        let troubles = trouble.into_iter().collect();
        Ok(Self { name: name.into(), layout, metadata, is_pipe: false, troubles, store: store.into() })
    }

    fn from_pipe(mut reader: impl Read + Send + Sync + 'static, name: &str) -> io::Result<Self> {
        let magic = read_magic(&mut reader)?;
        if !iff::is_iff(&magic) {
            let decoded = Decoded::from_stream(io::Cursor::new(magic).chain(reader))?;
            return Ok(Self::flowing(name, decoded.layout, decoded, true));
        }
        let compressed =
            || io::Error::new(ErrorKind::InvalidData, "it is compressed, or has its format behind its audio");
        let mut header = Header::read(&magic, &mut reader)?.ok_or_else(compressed)?;
        let (layout, metadata, data_bytes) =
            (header.layout, std::mem::take(&mut header.metadata), header.data_bytes());
        Ok(Self { metadata, ..Self::flowing(name, layout, IffStream::new(reader, header, data_bytes), true) })
    }

    pub fn flowing(name: &str, layout: FrameLayout, stream: impl Stream + 'static, is_pipe: bool) -> Self {
        let store = Store::flowing(stream).into();
        Self {
            name: name.into(),
            layout,
            metadata: Metadata::default(),
            is_pipe,
            troubles: Vec::new(),
            store,
        }
    }

    /// Lets a stream be read at any place and more than once, by copying it to a temporary file.
    pub fn make_seekable(&mut self) -> Result<()> {
        if self.frames().is_some() {
            return Ok(());
        }
        let no_room = |error| {
            Error::Audio(format!(
                "cannot unpack {} into {}: {error}; set TMPDIR to a folder with room for it",
                self.name,
                std::env::temp_dir().display()
            ))
        };
        let (mut spool, mut bytes) = (Spool::new(self.layout.frame_bytes()).map_err(no_room)?, Vec::new());
        while self.read(spool.frames(), spool.part_frames(), &mut bytes)? > 0 {
            spool.append(&bytes).map_err(no_room)?;
        }
        let stream = std::mem::replace(&mut *self.store(), spool.finish());
        self.troubles.extend(stream.stream().into_iter().flat_map(Stream::troubles));
        Ok(())
    }

    /// The length, where the source can be read at any place.
    pub fn frames(&self) -> Option<u64> {
        match *self.store() {
            Store::Seekable { frames, .. } => Some(frames),
            Store::Flowing { .. } => None,
        }
    }

    /// Puts up to `count` frames in `bytes`, and tells how many. Only a seekable source can start elsewhere
    /// than at its next frame.
    pub fn read(&self, start: u64, count: usize, bytes: &mut Vec<u8>) -> Result<usize> {
        let frame_bytes = self.layout.frame_bytes();
        self.store().read(start, count, frame_bytes, bytes).map_err(|error| explain(&self.name, error))?;
        Ok(bytes.len() / frame_bytes)
    }

    pub fn late_metadata(&self) -> Metadata {
        self.store().stream().map(Stream::late_metadata).unwrap_or_default()
    }

    pub fn troubles(&self) -> Vec<Trouble> {
        let streamed = self.store().stream().map(Stream::troubles).unwrap_or_default();
        let overflow = self.metadata.overflowed.then_some(Trouble::MetadataTooLarge);
        self.troubles.iter().copied().chain(streamed).chain(overflow).collect()
    }

    fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The first bytes behind any ID3v2 tags.
fn read_magic(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut magic = Vec::new();
    if reader.take(iff::MAGIC_BYTES).read_to_end(&mut magic)? == 0 {
        return Err(io::Error::other("it is empty; check the program that should have written it"));
    }
    while let Some(tag_bytes) = id3::tag_bytes(&magic) {
        let seen = magic.drain(..tag_bytes.min(magic.len())).len();
        io::copy(&mut reader.take((tag_bytes - seen) as u64), &mut io::sink())?;
        reader.take(iff::MAGIC_BYTES - magic.len() as u64).read_to_end(&mut magic)?;
    }
    Ok(magic)
}

fn explain(name: &str, error: io::Error) -> Error {
    match error.kind() {
        ErrorKind::InvalidData => Error::Audio(format!(
            "cannot read {name}: {error}; if it plays elsewhere, convert it with `ffmpeg -i IN -c:a pcm_s24le OUT.wav`"
        )),
        _ => Error::io(name)(error),
    }
}
