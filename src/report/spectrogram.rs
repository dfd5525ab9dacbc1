//! A signal's levels over time and pitch, in a size that does not grow with its length.

use unhum_dsp::{
    bands::{Analyser, power, quantile},
    fft::Complex32,
    history::History,
    level::decibels,
};

/// Long enough to part the harmonics of mains hum, short enough to show syllables.
const FRAME_SECONDS: f64 = 0.12;
const ROWS: usize = 400;
/// On reaching this many columns, every other one is dropped.
const MOST_COLUMNS: usize = 1200;
/// A picture has one row of pixels for this many rows.
const ROWS_A_PIXEL: usize = 2;
/// The levels that a picture spans, and the colours from its quietest to its loudest.
pub const RANGE_DB: f64 = 80.0;
const COLOURS: [[f64; 3]; 6] = [
    [8.0, 10.0, 26.0],
    [44.0, 30.0, 98.0],
    [128.0, 42.0, 128.0],
    [214.0, 74.0, 96.0],
    [250.0, 156.0, 74.0],
    [252.0, 246.0, 190.0],
];
/// Few shades make a small file.
const SHADES: usize = 48;

pub struct Spectrogram {
    analyser: Analyser,
    history: History,
    spectrum: Vec<Complex32>,
    hop_frames: usize,
    until_column: usize,
    /// The mean power of a bin in each row, lowest row first.
    columns: Vec<Vec<f32>>,
}

impl Spectrogram {
    pub fn new(rate_hz: u32) -> Self {
        let analyser = Analyser::new(rate_hz, FRAME_SECONDS);
        let size = analyser.size();
        // The first frame is centred on the first sample.
        Self {
            analyser,
            history: History::new(size),
            spectrum: Vec::new(),
            hop_frames: size / 8,
            until_column: size / 2,
            columns: Vec::new(),
        }
    }

    pub fn push(&mut self, mut samples: &[f32]) {
        while let Some((part, rest)) = samples.split_at_checked(self.until_column) {
            self.history.push(part);
            self.add_column();
            (samples, self.until_column) = (rest, self.hop_frames);
        }
        self.history.push(samples);
        self.until_column -= samples.len();
    }

    fn add_column(&mut self) {
        self.analyser.transform(self.history.latest(self.history.span()), &mut self.spectrum);
        let row = |row: usize| {
            let (low, high) = (self.bin(row as f64), self.bin(row as f64 + 1.0));
            if high - low < 1.0 {
                let [below, above] = [0, 1].map(|next| self.spectrum[low as usize + next].norm_sqr());
                below.powf(1.0 - low.fract() as f32) * above.powf(low.fract() as f32)
            } else {
                let bins = &self.spectrum[low.round() as usize..high.round() as usize];
                power(bins) / bins.len() as f32
            }
        };
        self.columns.push((0..ROWS).map(row).collect());
        if self.columns.len() > MOST_COLUMNS {
            self.columns = self.columns.drain(..).step_by(2).collect();
            self.hop_frames *= 2;
        }
    }

    /// Rows are spaced evenly in pitch, from the second bin to the last.
    fn bin(&self, row: f64) -> f64 {
        2.0 * (self.analyser.size() as f64 / 4.0).powf(row / ROWS as f64)
    }

    pub fn row_hz(&self, row: usize) -> f64 {
        self.bin(row as f64) * self.analyser.bin_hz()
    }

    pub fn span_hz(&self) -> [f64; 2] {
        [0, ROWS].map(|row| self.row_hz(row))
    }

    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    /// Decibels against hertz: the mean, or the level that a share of the time lies below.
    pub fn spectrum(&self, share: Option<f64>) -> Vec<(f64, f64)> {
        let level = |row: usize| {
            let powers = self.columns.iter().map(|column| column[row]);
            share.map_or_else(
                || powers.clone().sum::<f32>() / self.columns.len() as f32,
                |share| quantile(powers.clone(), share),
            )
        };
        (0..ROWS).map(|row| (self.row_hz(row), decibels(level(row).into()))).collect()
    }

    /// The level that only the loudest cells pass.
    pub fn top_db(&self) -> f64 {
        decibels(quantile(self.columns.iter().flatten().copied(), 0.999).into())
    }

    /// A PNG file, brightest at `top_db`.
    pub fn picture(&self, top_db: f64) -> Vec<u8> {
        let shade = |rows: &[f32]| {
            let level_db = decibels(f64::from(rows.iter().sum::<f32>()) / ROWS_A_PIXEL as f64);
            ((1.0 + (level_db - top_db) / RANGE_DB).clamp(0.0, 1.0) * (SHADES - 1) as f64).round() as u8
        };
        let rows = (0..ROWS).step_by(ROWS_A_PIXEL).rev();
        let pixels: Vec<u8> = rows
            .flat_map(|row| self.columns.iter().map(move |column| shade(&column[row..][..ROWS_A_PIXEL])))
            .collect();
        let mut file = Vec::new();
        let mut encoder =
            png::Encoder::new(&mut file, self.columns.len() as u32, (ROWS / ROWS_A_PIXEL) as u32);
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette((0..SHADES).flat_map(colour).collect::<Vec<_>>());
        encoder
            .write_header()
            .and_then(|mut writer| writer.write_image_data(&pixels))
            .expect("the pixels fill the picture");
        file
    }
}

fn colour(shade: usize) -> [u8; 3] {
    let place = (shade * (COLOURS.len() - 1)) as f64 / SHADES as f64;
    let (from, to) = (COLOURS[place as usize], COLOURS[place as usize + 1]);
    [0, 1, 2].map(|part| (from[part] + (to[part] - from[part]) * place.fract()) as u8)
}
