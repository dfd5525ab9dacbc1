//! Any bytes as iXML and as `bext`, with the track lists read and rewritten.

#![no_main]

use unhum_fuzz::file::metadata::{Chunk, Metadata};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let chunks = [*b"bext", *b"iXML"].map(|id| Chunk { id, body: bytes.into() }).into();
    let metadata = Metadata { chunks, overflowed: false };
    metadata.track_names();
    assert_eq!(metadata.for_channels(&[0, 1, 2], 3), metadata.chunks);
    for (kept, channels) in [(&[1][..], 2), (&[2, 0], 3)] {
        let rewritten = Metadata { chunks: metadata.for_channels(kept, channels), overflowed: false };
        let bext = rewritten.find(*b"bext").unwrap();
        assert_eq!((bext.len(), bext.get(256..)), (bytes.len(), bytes.get(256..)));
        rewritten.track_names();
    }
});
