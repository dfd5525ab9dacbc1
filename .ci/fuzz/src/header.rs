//! Any bytes as WAV or AIFF, from a file and from a pipe. What is read must survive being written.

#![no_main]

use std::io::Cursor;

use unhum_audio_file::{
    iff::{self, Header, WavWriter},
    stream::{IffStream, Stream},
};

fn open(bytes: &[u8]) -> Option<(Header, Cursor<&[u8]>)> {
    let (magic, rest) =
        bytes.split_at_checked(iff::MAGIC_BYTES as usize).filter(|(magic, _)| iff::is_iff(magic))?;
    let mut reader = Cursor::new(rest);
    let header = Header::read(magic, &mut reader).ok()??;
    // The same limits apply before any audio is read.
    let layout = header.layout;
    ((1..=256).contains(&layout.channels) && layout.rate_hz <= 768_000).then_some((header, reader))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((header, reader)) = open(bytes) else { return };
    let (layout, data_bytes, mut audio) = (header.layout, header.data_bytes(), Vec::new());
    let mut stream = IffStream::new(reader, header, data_bytes);
    while stream.pull(7, &mut audio).unwrap() {}
    assert_eq!(audio.len() % layout.frame_bytes(), 0);

    let (mut header, mut reader) = open(bytes).unwrap();
    let (length, _) = header.measure(&mut reader).unwrap();
    assert!(length <= bytes.len() as u64);

    let mut writer = WavWriter::new(Cursor::new(Vec::new()), layout, &header.metadata.chunks, None).unwrap();
    writer.write(&audio).unwrap();
    let written = writer.end_file(&[]).unwrap().into_inner();
    let (mut again, mut reader) = open(&written).unwrap();
    assert_eq!(again.measure(&mut reader).unwrap(), (audio.len() as u64, None));
    assert_eq!((again.layout.encoding, again.metadata.chunks), (layout.encoding, header.metadata.chunks));
});
