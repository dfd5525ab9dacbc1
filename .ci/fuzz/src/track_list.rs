//! Any bytes as iXML, `bext` and ID3, with the levels taken out and the track lists read and rewritten.

#![no_main]

use unhum_audio_file::metadata::{Chunk, Metadata};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let chunks = [*b"bext", *b"iXML", *b"id3 "].map(|id| Chunk { id, body: bytes.into() }).into();
    let metadata = Metadata { chunks, overflowed: false };
    metadata.track_names();
    let whole = metadata.for_channels(&[0, 1, 2], 3);
    assert!(whole.iter().all(|chunk| chunk.body.len() == bytes.len()));
    for (kept, channels) in [(&[1][..], 2), (&[2, 0], 3)] {
        let rewritten = Metadata { chunks: metadata.for_channels(kept, channels), overflowed: false };
        let bext = rewritten.find(*b"bext").unwrap();
        assert_eq!((bext.len(), bext.get(256..)), (bytes.len(), whole[0].body.get(256..)));
        rewritten.track_names();
    }
});
