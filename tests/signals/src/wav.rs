//! Plain WAV files, through a library so that tests do not trust unhum's own reader and writer.
//! Every failure panics.

use std::path::Path;

use hound::{SampleFormat, WavReader, WavSpec, WavWriter};

/// A file's contents, scaled to ±1.
#[derive(Clone, Debug)]
pub struct Wav {
    pub rate_hz: u32,
    pub bits: u16,
    pub channels: Vec<Vec<f32>>,
}

/// Writes 32-bit floats.
pub fn save(path: impl AsRef<Path>, rate_hz: u32, channels: &[&[f32]]) {
    write(path.as_ref(), rate_hz, channels, (SampleFormat::Float, 32), |sample| sample);
}

/// Writes integers of 8, 16, 24 or 32 bits, saturating.
pub fn save_pcm(path: impl AsRef<Path>, rate_hz: u32, channels: &[&[f32]], bits: u16) {
    let scale = full_scale(bits);
    write(path.as_ref(), rate_hz, channels, (SampleFormat::Int, bits), |sample| {
        (f64::from(sample) * scale).round().clamp(-scale, scale - 1.0) as i32
    });
}

pub fn load(path: impl AsRef<Path>) -> Wav {
    let path = path.as_ref();
    let reader = WavReader::open(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let spec = reader.spec();
    let scale = full_scale(spec.bits_per_sample) as f32;
    let samples: Result<Vec<f32>, _> = match spec.sample_format {
        SampleFormat::Float => reader.into_samples().collect(),
        SampleFormat::Int => {
            reader.into_samples::<i32>().map(|sample| sample.map(|n| n as f32 / scale)).collect()
        }
    };
    let (samples, count) = (samples.expect("the samples are readable"), usize::from(spec.channels));
    let channels = (0..count).map(|first| samples.iter().skip(first).step_by(count).copied().collect());
    Wav { rate_hz: spec.sample_rate, bits: spec.bits_per_sample, channels: channels.collect() }
}

/// The only channel of a file.
pub fn load_mono(path: impl AsRef<Path>) -> Vec<f32> {
    let mut channels = load(path).channels;
    assert_eq!(channels.len(), 1, "the file should be mono");
    channels.remove(0)
}

fn full_scale(bits: u16) -> f64 {
    f64::from(bits - 1).exp2()
}

fn write<S: hound::Sample>(
    path: &Path,
    sample_rate: u32,
    channels: &[&[f32]],
    (sample_format, bits_per_sample): (SampleFormat, u16),
    encode: impl Fn(f32) -> S,
) {
    let spec = WavSpec { channels: channels.len() as u16, sample_rate, bits_per_sample, sample_format };
    let mut writer =
        WavWriter::create(path, spec).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    for frame in 0..channels[0].len() {
        for channel in channels {
            writer.write_sample(encode(channel[frame])).expect("the disk takes the sample");
        }
    }
    writer.finalize().expect("the disk takes the header");
}
