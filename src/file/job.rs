//! Cleaning one take, from the checks before it to the summary after it.

use std::path::Path;

use super::{
    Summary, causal::CausalPass, destination::Destination, output::Output, survey::Survey, take::Take,
};
use crate::{
    analysis::{Recording, fit},
    config::{Algorithm, Config},
    engine::Engine,
    error::Result,
};

/// Is told the share of the work that is done, from 0 to 1. Its error ends the work.
pub type Progress<'a> = dyn FnMut(f64) -> Result<()> + 'a;
/// Is shown the primaries, the reference and the cleaned primaries, block by block and lined up.
pub type Tap<'a> = dyn FnMut(&[f32], &[f32], &[f32]) + 'a;

pub struct Job<'a> {
    pub take: Take,
    /// Text for the output to carry, by which `has_stamp` will know it.
    pub stamp: Option<String>,
    destination: Destination,
    config: &'a Config,
}

impl<'a> Job<'a> {
    /// Opens the inputs and checks the output's place. Nothing is written yet.
    pub fn new(primary: &Path, reference: Option<&Path>, output: &Path, config: &'a Config) -> Result<Self> {
        config.settings()?;
        let inputs: Vec<_> = [primary].into_iter().chain(reference).collect();
        let destination = Destination::new(output, &inputs, config.force == Some(true))?;
        Ok(Self { take: Take::open_to_clean(primary, reference, config)?, stamp: None, destination, config })
    }

    pub fn run(self, progress: &mut Progress, tap: &mut Tap) -> Result<Summary> {
        let (take, format) = (&self.take, self.take.format());
        let piped = take.known_frames().is_none();
        let mut survey = if piped { Survey::new(take) } else { Survey::whole(take)? };
        let engine = self.engine((!piped).then(|| survey.reference_mean_square()))?;
        let mut output = Output::new(take, &self.destination, self.stamp.as_deref())?;
        let mut write = |stored: &mut [u8], primaries: &[f32], reference: &[f32], cleaned: &[f32]| {
            tap(primaries, reference, cleaned);
            output.write(stored, primaries, cleaned)
        };

        let mut summary = Summary { causal: engine.is_some(), ..self.summary()? };
        let learnt_warnings = if let Some(mut engine) = engine {
            let (mut pass, mut frames_done) = (CausalPass::new(take, &mut engine), 0);
            while let Some((block, cleaned)) = pass.next_block()? {
                if piped {
                    survey.add(block)?;
                }
                write(&mut block.stored, &block.primaries, &block.reference, cleaned)?;
                frames_done += block.frames();
                progress(take.known_frames().map_or(0.0, |frames| frames_done as f64 / frames as f64))?;
            }
            survey.refuse_copies()?;
            (summary.findings, summary.path) = (engine.findings(), engine.weights(0));
            (summary.taps, summary.latency_ms) = (engine.taps(), Some(engine.latency_ms()));
            engine.warnings()
        } else {
            let mut stored = Vec::new();
            let outcome = fit::clean(take, self.config.mains, progress, &mut |block| {
                take.primary.source.read(block.start, block.reference.len(), &mut stored)?;
                write(&mut stored, block.primaries, block.reference, block.cleaned)
            })?;
            summary.findings = outcome.findings;
            summary.path = outcome.paths.into_iter().next().unwrap_or_default();
            outcome.warnings
        };
        let _ = format;
        summary.weights = if summary.taps.is_some() { summary.path.clone() } else { Vec::new() };

        summary.frames = survey.frames();
        summary.non_finite_samples = survey.non_finite_samples();
        summary.saturated_samples = output.saturated_samples();
        summary
            .warnings
            .extend(survey.warnings()?.into_iter().chain(learnt_warnings).chain(output.warning()));
        output.finish()?;
        Ok(summary)
    }

    /// `None` stands for the two-pass fit. The reference's mean square is known unless it comes down a pipe.
    fn engine(&self, reference_mean_square: Option<f64>) -> Result<Option<Engine>> {
        let (settings, format) = (self.config.settings()?, self.take.format());
        match reference_mean_square {
            None => Engine::new(&settings, format).map(Some),
            Some(mean_square) if self.config.causal == Some(true) => {
                settings.check_trace_bound(format.rate_hz, mean_square)?;
                Engine::new(&settings, format).map(Some)
            }
            Some(_) if settings.algorithm == Algorithm::Auto => Ok(None),
            Some(mean_square) => Engine::for_recording(&settings, format, mean_square).map(Some),
        }
    }

    /// What is known before the work starts.
    fn summary(&self) -> Result<Summary> {
        let take = &self.take;
        Ok(Summary {
            algorithm: self.config.settings()?.algorithm,
            piped: take.known_frames().is_none(),
            rate_hz: take.format().rate_hz,
            primary_channels: take.routing.primaries.iter().map(|channel| channel + 1).collect(),
            reference_channel: take.routing.reference.map(|channel| channel + 1),
            resampled_from_hz: take.resampled_from_hz,
            warnings: self.config.warnings(),
            ..Summary::default()
        })
    }
}
