//! The page of `--report`: one file that needs no network and runs no script.

mod chart;
mod players;
mod spectrogram;
mod tuning;

use std::{ffi::OsStr, path::Path};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use html_escape::encode_text;
use unhum_core::{
    Findings, Settings, StreamFormat,
    diagnosis::{
        depth::Depth,
        monitor::{Lapse, Monitor},
    },
};
use unhum_dsp::level::{decibels, peak};
use unhum_offline::tune::{Advice, Curves};

use self::{
    chart::{Axis, Chart, NARROW, WIDE},
    players::Players,
    spectrogram::{RANGE_DB, Spectrogram},
};
use crate::warning::Warning;

/// The noise is drawn with no more points than this, and no further below its highest.
const NOISE_POINTS: usize = 400;
const NOISE_RANGE_DB: f64 = 90.0;
/// The background is the level that this share of the time lies below.
const BACKGROUND_SHARE: f64 = 0.15;
/// A longer path is drawn by the extremes of this many groups of taps.
const PATH_GROUPS: usize = 1000;

/// What the page says, beside what was collected.
pub struct About<'a> {
    /// The primary's name.
    pub title: &'a str,
    pub facts: &'a [String],
    pub warnings: &'a [Warning],
    pub lapses: &'a [Lapse],
    /// The learnt filter, shortest lag first.
    pub path: &'a [f32],
}

/// Gathers what the page shows of one channel, in memory that does not grow with the length.
pub struct Collector {
    format: StreamFormat,
    channel: usize,
    frames: u64,
    before: Spectrogram,
    after: Spectrogram,
    players: Players,
    monitor: Monitor,
    tuning_figures: String,
}

impl Collector {
    /// Shows the first channel.
    pub fn new(format: StreamFormat, settings: &Settings) -> Self {
        Self::of_channel(format, settings, 0)
    }

    pub fn of_channel(format: StreamFormat, settings: &Settings, channel: usize) -> Self {
        let mut monitor = Monitor::new(StreamFormat { primaries: 1, ..format });
        monitor.follow(settings, &Findings::default());
        Self {
            format,
            channel,
            frames: 0,
            before: Spectrogram::new(format.rate_hz),
            after: Spectrogram::new(format.rate_hz),
            players: Players::new(format.rate_hz),
            monitor,
            tuning_figures: String::new(),
        }
    }

    /// Takes a block as `Monitor::push` does.
    pub fn push(&mut self, primaries: &[f32], references: &[f32], outputs: &[f32]) {
        let length = primaries.len() / self.format.primaries;
        let [before, after] = [primaries, outputs].map(|all| &all[self.channel * length..][..length]);
        self.before.push(before);
        self.after.push(after);
        self.players.push(before, after);
        self.monitor.push(before, references, after);
        self.frames += length as u64;
    }

    fn seconds(&self) -> f64 {
        self.frames as f64 / f64::from(self.format.rate_hz)
    }

    pub fn show_tuning(&mut self, advice: &Advice, curves: &Curves) {
        self.tuning_figures = tuning::figures(advice, curves);
    }

    pub fn page(&self, about: &About) -> String {
        // Pages get passed around, so the folders are left out.
        let name = Path::new(about.title).file_name().and_then(OsStr::to_str);
        let title = encode_text(name.unwrap_or(about.title));
        let item = |class: &str, text: &str| format!(r#"<li class="{class}">{}</li>"#, encode_text(text));
        let facts = about.facts.iter().map(|fact| item("fact", fact));
        let warnings = about.warnings.iter().map(|warning| item("warning", &warning.message));
        let shown =
            format!("the plots show cleaned channel {} of {}", self.channel + 1, self.format.primaries);
        let items: String =
            facts.chain((self.format.primaries > 1).then(|| item("fact", &shown))).chain(warnings).collect();
        let figures = [
            self.players.figure(),
            self.noise_figure(about.lapses),
            self.spectral_figures(),
            self.tuning_figures.clone(),
            self.path_figure(about.path),
        ];
        format!(
            r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:; media-src data:">
<title>{title} · unhum</title>
<style>{}</style>
<header><h1><small>unhum</small> {title}</h1><ul>{items}</ul></header>
<main>
{}
</main>
</html>
"#,
            include_str!("style.css"),
            figures.join("\n"),
        )
    }

    /// Nothing, where the recording is shorter than a frame.
    fn spectral_figures(&self) -> String {
        if self.before.is_empty() {
            return String::new();
        }
        let ([lowest_hz, highest_hz], top_db) = (self.before.span_hz(), self.before.top_db());
        let pitch = Axis::logarithmic("Hz", lowest_hz, highest_hz);
        let picture = |spectrogram: &Spectrogram, title: &str, caption: &str| {
            let chart = Chart::new(NARROW, Axis::linear("seconds", 0.0, self.seconds()), pitch);
            chart.image(&data_url("image/png", &spectrogram.picture(top_db))).figure(title, caption)
        };
        let spectra = |share: Option<f64>, title: &str, caption: &str| {
            Chart::new(NARROW, pitch, Axis::linear("dBFS", top_db - RANGE_DB - 10.0, top_db + 5.0))
                .line("before", &self.before.spectrum(share))
                .line("after", &self.after.spectrum(share))
                .figure(title, caption)
        };
        [
            picture(&self.before, "Spectrogram before", &format!("From black to white is {RANGE_DB} dB.")),
            picture(&self.after, "Spectrogram after", "On the same scale."),
            spectra(None, "Average spectrum", "The wanted signal should keep its level."),
            spectra(
                Some(BACKGROUND_SHARE),
                "Background spectrum",
                "What is heard in the wanted signal's gaps.",
            ),
        ]
        .concat()
    }

    fn noise_figure(&self, lapses: &[Lapse]) -> String {
        let timeline = self.monitor.timeline();
        if timeline.removed().levels_dbfs()[0].is_none() {
            return r#"<figure class="wide"><h2>Depth over time</h2><figcaption>No noise was found to be removed.</figcaption></figure>"#.into();
        }
        let steps: Vec<(f64, Depth)> = timeline.steps().collect();
        let [before, after] = [|depth: &Depth| depth.noise, Depth::error].map(|energy| {
            let point = |group: &[(f64, Depth)]| {
                let depth: Depth = group.iter().map(|(_, step)| step).sum();
                (group[0].0 + depth.seconds / 2.0, decibels(energy(&depth) / depth.seconds))
            };
            steps.chunks(steps.len().div_ceil(NOISE_POINTS)).map(point).collect::<Vec<_>>()
        });
        let levels = || before.iter().chain(&after).map(|&(_, level)| level);
        let highest = levels().fold(f64::MIN, f64::max);
        let lowest = levels().fold(highest, f64::min).max(highest - NOISE_RANGE_DB);
        let time = Axis::linear("seconds", 0.0, self.seconds());
        let chart = Chart::new(WIDE, time, Axis::linear("dBFS", lowest - 5.0, highest + 5.0));
        let shaded = if lapses.is_empty() { "" } else { " It did badly in the shaded stretches." };
        lapses
            .iter()
            .fold(chart, |chart, lapse| chart.shade(lapse.from_seconds, lapse.to_seconds))
            .line("before", &before)
            .line("after", &after)
            .figure(
                "Depth over time",
                &format!(
                    "The estimated level of the noise that unhum went after, with damage counted as noise.{shaded}"
                ),
            )
    }

    fn path_figure(&self, path: &[f32]) -> String {
        if peak(path) == 0.0 {
            return r#"<figure class="wide"><h2>Learnt path</h2><figcaption>No filter of the reference was used. Mains hum is removed without one.</figcaption></figure>"#.into();
        }
        let milliseconds = |taps: usize| 1000.0 * taps as f64 / f64::from(self.format.rate_hz);
        let group = path.len().div_ceil(PATH_GROUPS).max(1);
        let extremes = path.chunks(group).enumerate().flat_map(|(index, taps)| {
            [f32::min, f32::max]
                .map(|pick| (milliseconds(index * group), taps.iter().copied().fold(taps[0], pick).into()))
        });
        let points: Vec<(f64, f64)> = extremes.collect();

        let source = if self.format.references > 1 { "the reference that did most" } else { "the reference" };
        let gain = Axis::around("gain", points.iter().map(|&(_, gain)| gain).filter(|gain| gain.is_finite()));
        Chart::new(WIDE, Axis::linear("lag (ms)", 0.0, milliseconds(path.len())), gain)
            .line("after", &points)
            .figure(
                "Learnt path",
                &format!("The filter to the primary from {source}, as it stood at the end."),
            )
    }
}

fn data_url(kind: &str, file: &[u8]) -> String {
    format!("data:{kind};base64,{}", BASE64_STANDARD.encode(file))
}
