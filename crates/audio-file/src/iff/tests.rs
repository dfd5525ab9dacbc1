use std::io::{
    Cursor, Read, Seek, SeekFrom, Write, {self},
};

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::{
    layout::{Encoding::*, FrameLayout},
    metadata::Chunk,
    stream::{IffStream, Stream},
};

fn open(file: &mut (impl Read + Seek)) -> io::Result<Option<Header>> {
    let mut magic = [0; MAGIC_BYTES as usize];
    file.rewind()?;
    file.read_exact(&mut magic)?;
    Header::read(&magic, file)
}

/// A file of any length that remembers only its first bytes, and is silence after them.
#[derive(Default)]
struct Hollow {
    front: Vec<u8>,
    length: u64,
    position: u64,
}

impl Write for Hollow {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.position == 0 {
            self.front = bytes[..bytes.len().min(100)].into();
        }
        self.position += bytes.len() as u64;
        self.length = self.length.max(self.position);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Hollow {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let front = self.front.get(self.position as usize..).unwrap_or_default();
        let count = front.chain(io::repeat(0)).take(self.length.saturating_sub(self.position)).read(bytes)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Hollow {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = match to {
            SeekFrom::Start(position) => position,
            SeekFrom::End(offset) => self.length.saturating_add_signed(offset),
            SeekFrom::Current(offset) => self.position.saturating_add_signed(offset),
        };
        Ok(self.position)
    }
}

#[test]
fn past_four_gibibytes_a_file_is_rf64_whether_or_not_that_was_foreseen() {
    let mebibyte = vec![0; 1 << 20];
    for (mebibytes, magic) in [(4095, b"RIFF"), (4096, b"RF64"), (9000, b"RF64")] {
        for frames in [None, Some(mebibytes << 18)] {
            let mut writer =
                WavWriter::new(Hollow::default(), FrameLayout::new(48_000, 1, F32), &[], frames).unwrap();
            (0..mebibytes).for_each(|_| writer.write(&mebibyte).unwrap());
            let mut file = writer.end_file(&[]).unwrap();
            let mut header = open(&mut file).unwrap().unwrap();
            assert!(file.front.starts_with(magic));
            assert_eq!(header.data_bytes(), Some(mebibytes << 20));
            assert_eq!(header.measure(&mut file).unwrap(), (mebibytes << 20, None));
        }
    }
}

#[test]
fn a_size_that_wrapped_at_four_gibibytes_is_put_right() {
    let writer = WavWriter::new(Hollow::default(), FrameLayout::new(48_000, 1, I16), &[], Some(500)).unwrap();
    let mut file = writer.end_file(&[]).unwrap();
    file.front[40..].copy_from_slice(&1000_u32.to_le_bytes());
    file.length += (2 << 32) + 1000;
    assert_eq!(open(&mut file).unwrap().unwrap().measure(&mut file).unwrap(), ((2 << 32) + 1000, None));
}

prop_compose! {
    /// A file of ours, with its layout, its audio and its chunks.
    fn any_file()(
        encoding in prop::sample::select(&[U8, I16, I24, I32, F32, F64][..]),
        channels in 1..9_usize,
        mut audio in prop::collection::vec(any::<u8>(), 64..600),
        bodies in prop::array::uniform2(prop::collection::vec(any::<u8>(), 0..40)),
        length_is_known: bool,
    ) -> (Vec<u8>, FrameLayout, Vec<u8>, [Chunk; 2]) {
        let layout = FrameLayout { speaker_mask: (channels > 2).then_some(7), ..FrameLayout::new(44_100, channels, encoding) };
        let frames = audio.len() / layout.frame_bytes();
        audio.truncate(frames * layout.frame_bytes());
        let chunks = bodies.map(|body| Chunk { id: *b"LIST", body });
        let frames = length_is_known.then_some(frames as u64);
        let mut writer = WavWriter::new(Cursor::new(Vec::new()), layout, &chunks[..1], frames).unwrap();
        writer.write(&audio).unwrap();
        (writer.end_file(&chunks[1..]).unwrap().into_inner(), layout, audio, chunks)
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn what_is_written_is_read_from_a_file((file, layout, audio, chunks) in any_file()) {
        let mut reader = Cursor::new(&file);
        let mut header = open(&mut reader).unwrap().unwrap();
        prop_assert!(file[reader.position() as usize..].starts_with(&audio));
        prop_assert_eq!(header.measure(&mut reader).unwrap(), (audio.len() as u64, None));
        prop_assert_eq!((header.layout, &header.metadata.chunks[..]), (layout, &chunks[..]));
    }

    #[test]
    fn a_stream_cut_anywhere_gives_its_whole_frames_in_blocks_of_any_size(
        (file, layout, audio, _) in any_file(),
        cut: prop::sample::Index,
        block_frames in 1..100_usize,
    ) {
        let mut reader = Cursor::new(&file[..cut.index(file.len() + 1)]);
        let Ok(Some(header)) = open(&mut reader) else {
            prop_assert!(reader.get_ref().len() + audio.len() < file.len());
            return Ok(());
        };
        let present = (reader.get_ref().len() - reader.position() as usize).min(audio.len());
        let (data_bytes, mut pulled) = (header.data_bytes(), Vec::new());
        let mut stream = IffStream::new(reader, header, data_bytes);
        while stream.pull(block_frames, &mut pulled).unwrap() {}
        prop_assert_eq!(&pulled[..], &audio[..present - present % layout.frame_bytes()]);
        prop_assert_eq!(stream.troubles().len(), usize::from(present < audio.len()));
    }
}
