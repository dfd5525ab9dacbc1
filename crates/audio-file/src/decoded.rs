//! FLAC and ADPCM, through Symphonia.

use std::{
    fs::File,
    io::{
        ErrorKind, Read, {self},
    },
    panic::{AssertUnwindSafe, catch_unwind},
};

use symphonia::core::{
    audio::{GenericAudioBufferRef, sample::i24},
    codecs::audio::{AudioDecoder, well_known},
    errors::Error,
    formats::{FormatReader, TrackType},
    io::{MediaSource, MediaSourceStream, ReadOnlySource},
    packet::{Packet, PacketRef},
    units::{Duration, Timestamp},
};

use crate::{
    iff::Coding,
    last_frame::Unclaimed,
    layout::{Encoding, FrameLayout},
    stream::Stream,
    trouble::Trouble,
};

/// A longer leap in the frames' numbers is taken for a splice, not for lost audio.
const LONGEST_GAP_SECONDS: u64 = 60;

pub struct Decoded {
    pub layout: FrameLayout,
    container: Box<dyn FormatReader>,
    decoder: Box<dyn AudioDecoder>,
    unclaimed: Unclaimed,
    promised_frames: Option<u64>,
    frames: u64,
    /// Where the next packet starts, if none is lost.
    next_stamp: i64,
    lost_frames: u64,
    /// The silence that is still owed in front of `packet`.
    gap_frames: u64,
    packet: Vec<u8>,
    ended: bool,
}

impl Decoded {
    /// For FLAC, which is read in order.
    pub fn from_stream(reader: impl Read + Send + Sync + 'static) -> io::Result<Self> {
        let unclaimed = Unclaimed::default();
        let source = ReadOnlySource::new(unclaimed.noting(reader));
        contained(|| Self::probe(Box::new(source), unclaimed))
    }

    /// For the WAV and AIFF files that need seeking.
    pub fn from_file(file: File) -> io::Result<Self> {
        contained(|| Self::probe(Box::new(file), Unclaimed::default()))
    }

    fn probe(source: Box<dyn MediaSource>, unclaimed: Unclaimed) -> io::Result<Self> {
        let source = MediaSourceStream::new(source, Default::default());
        let container = symphonia::default::get_probe()
            .probe(&Default::default(), source, Default::default(), Default::default())
            .map_err(as_io)?;
        let no_audio = || as_io(Error::Unsupported("no audio track"));
        let track = container.default_track(TrackType::Audio).ok_or_else(no_audio)?;
        let codec = track.codec_params.as_ref().and_then(|codec| codec.audio()).ok_or_else(no_audio)?;
        let encoding = match codec.codec {
            well_known::CODEC_ID_PCM_F32BE | well_known::CODEC_ID_PCM_F32LE => Encoding::F32,
            well_known::CODEC_ID_PCM_F64BE | well_known::CODEC_ID_PCM_F64LE => Encoding::F64,
            well_known::CODEC_ID_PCM_ALAW | well_known::CODEC_ID_PCM_MULAW => Encoding::I16,
            _ => codec.bits_per_sample.and_then(Encoding::integer).unwrap_or(Encoding::I16),
        };
        let channels = codec.channels.as_ref().map_or(0, |channels| channels.count());
        Ok(Self {
            layout: FrameLayout::new(codec.sample_rate.unwrap_or(0), channels, encoding),
            decoder: symphonia::default::get_codecs()
                .make_audio_decoder(codec, &Default::default())
                .map_err(as_io)?,
            promised_frames: track.num_frames,
            container,
            unclaimed,
            frames: 0,
            next_stamp: 0,
            lost_frames: 0,
            gap_frames: 0,
            packet: Vec::new(),
            ended: false,
        })
    }

    fn next_packet(&mut self) -> io::Result<Option<Packet>> {
        match self.container.next_packet() {
            Ok(Some(packet)) => {
                self.unclaimed.claim(&packet.data);
                Ok(Some(packet))
            }
            Err(Error::IoError(error)) if error.kind() != ErrorKind::UnexpectedEof => Err(error),
            Ok(None) | Err(_) => {
                let start = Timestamp::new(self.next_stamp);
                let frame = self.unclaimed.frame(self.frames > 0, |bytes| {
                    self.decoder.decode_ref(&PacketRef::new(0, start, Duration::ZERO, bytes)).is_ok()
                });
                Ok(frame.map(|bytes| Packet::new(0, start, Duration::ZERO, bytes)))
            }
        }
    }

    /// Fills `packet`, and notes any gap before it, so that what follows damage stays in its place.
    fn decode_next(&mut self) -> io::Result<()> {
        let Some(packet) = self.next_packet()? else {
            self.ended = true;
            return Ok(());
        };
        let Ok(audio) = self.decoder.decode(&packet) else { return Ok(()) };
        if audio.num_planes() != self.layout.channels {
            return Err(as_io(Error::Unsupported("the number of channels changes")));
        }
        interleave(&audio, self.layout.encoding, &mut self.packet);
        // A file that was cut out of a longer one may start at any number, so there only a short gap is damage.
        let longest = match self.frames {
            0 => 2 * audio.frames() as u64,
            _ => LONGEST_GAP_SECONDS * u64::from(self.layout.rate_hz),
        };
        let gap = u64::try_from(packet.pts.get().saturating_sub(self.next_stamp));
        self.gap_frames = gap.ok().filter(|&gap| gap <= longest).unwrap_or(0);
        self.lost_frames += self.gap_frames;
        self.frames += self.gap_frames + audio.frames() as u64;
        self.next_stamp = packet.pts.get().saturating_add(audio.frames() as i64);
        Ok(())
    }
}

impl Stream for Decoded {
    fn pull(&mut self, frames: usize, bytes: &mut Vec<u8>) -> io::Result<bool> {
        if self.gap_frames > 0 {
            let frames = self.gap_frames.min(frames as u64);
            let silence = if self.layout.encoding == Encoding::U8 { 0x80 } else { 0 };
            bytes.resize(bytes.len() + frames as usize * self.layout.frame_bytes(), silence);
            self.gap_frames -= frames;
        } else if self.packet.is_empty() {
            contained(|| self.decode_next())?;
        } else {
            bytes.append(&mut self.packet);
        }
        Ok(!self.ended)
    }

    fn troubles(&self) -> Vec<Trouble> {
        let promised = self.promised_frames.filter(|&promised| self.ended && promised > self.frames);
        let cut_short = promised.map(|promised| Trouble::CutShort { found: self.frames, promised });
        cut_short
            .into_iter()
            .chain((self.lost_frames > 0).then_some(Trouble::Gaps(self.lost_frames)))
            .collect()
    }
}

fn interleave(audio: &GenericAudioBufferRef, encoding: Encoding, bytes: &mut Vec<u8>) {
    match encoding {
        Encoding::U8 => audio.copy_bytes_to_vec_interleaved_as::<u8>(bytes),
        Encoding::I16 => audio.copy_bytes_to_vec_interleaved_as::<i16>(bytes),
        Encoding::I24 => audio.copy_bytes_to_vec_interleaved_as::<i24>(bytes),
        Encoding::I32 => audio.copy_bytes_to_vec_interleaved_as::<i32>(bytes),
        Encoding::F32 => audio.copy_bytes_to_vec_interleaved_as::<f32>(bytes),
        Encoding::F64 => audio.copy_bytes_to_vec_interleaved_as::<f64>(bytes),
    }
    if cfg!(target_endian = "big") {
        Coding::BigEndian.make_plain(encoding, bytes);
    }
}

/// Symphonia panics on some damaged files, and one of those must not end a whole folder.
fn contained<T>(work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(as_io(Error::DecodeError("the decoder failed"))))
}

fn as_io(error: Error) -> io::Error {
    match error {
        Error::IoError(error) if error.kind() != ErrorKind::UnexpectedEof => error,
        other => io::Error::new(
            ErrorKind::InvalidData,
            format!("it is no WAV, FLAC or AIFF that unhum reads ({other})"),
        ),
    }
}
