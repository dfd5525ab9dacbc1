//! Cleaning one take, from the checks before it to the summary after it.

use std::path::Path;

use unhum_core::{
    Algorithm, Engine, Fault, ReferenceFindings, Result, Settings,
    diagnosis::{monitor::Monitor, resemblance::Resemblance},
};
use unhum_offline::{Recording, two_pass};

use super::{
    Summary, causal::CausalPass, destination::Destination, output::OutputFile, survey::InputSurvey,
    take::OpenTake,
};
use crate::{config::Config, memory, references::ReferenceSummary, warning::Warning};

/// Is told the share of the work that is done, from 0 to 1. Its error ends the work.
pub type OnProgress<'a> = dyn FnMut(f64) -> Result<()> + 'a;
/// Is shown the primaries, the references and the cleaned primaries, block by block and lined up.
pub type BlockTap<'a> = dyn FnMut(&[f32], &[f32], &[f32]) + 'a;

pub struct Job<'a> {
    pub take: OpenTake,
    /// Text for the output to carry, which `stamp_of` will find.
    pub stamp: Option<String>,
    destination: Destination,
    config: &'a Config,
    settings: Settings,
}

impl<'a> Job<'a> {
    /// Opens the inputs and checks the output's place. Nothing is written yet.
    pub fn new(primary: &Path, reference: Option<&Path>, output: &Path, config: &'a Config) -> Result<Self> {
        let settings = config.settings()?;
        let inputs: Vec<_> = [primary].into_iter().chain(reference).collect();
        let destination = Destination::new(output, &inputs, config.force == Some(true))?;
        let take = OpenTake::open_to_clean(primary, reference, config)?;
        Ok(Self { take, stamp: None, destination, config, settings })
    }

    /// The memory that `run` will take.
    pub fn footprint(&self) -> u64 {
        let (format, may_look_ahead) = (self.take.format(), self.config.causal != Some(true));
        let canceller = match self.take.known_frames() {
            Some(frames) if may_look_ahead && self.settings.algorithm == Algorithm::Auto => {
                two_pass::footprint(format, frames)
            }
            _ => Engine::footprint(&self.settings, format),
        };
        // A stream is compared with its references as it comes.
        let compared =
            if self.take.known_frames().is_none() { format.primaries * format.references } else { 0 };
        canceller + Monitor::footprint(format) + compared as u64 * Resemblance::footprint(format.rate_hz)
    }

    pub fn run(self, progress: &mut OnProgress, tap: &mut BlockTap) -> Result<Summary> {
        memory::check(self.footprint(), self.take.format())?;
        let (take, format, mut summary) = (&self.take, self.take.format(), self.blank_summary());
        let mut survey = if summary.piped { InputSurvey::new(take)? } else { InputSurvey::whole(take)? };
        let engine = self.engine((!summary.piped).then(|| survey.reference_mean_square()))?;
        let engine = if survey.is_exercise() { engine.map(Engine::without_input_guard) } else { engine };
        let output = OutputFile::new(take, &self.destination, self.stamp.as_deref())?;
        let mut monitor = match self.settings.algorithm {
            Algorithm::Auto => Monitor::new(format),
            _ => Monitor::sparse(format, take.known_frames()),
        };
        monitor.follow(&self.settings, &summary.findings);
        let mut sinks = Sinks { output, monitor, tap };
        let Learnt { mut faults, references, weights } = match engine {
            Some(engine) => self.run_causally(engine, &mut survey, &mut sinks, progress, &mut summary)?,
            None => self.run_in_two_passes(&mut sinks, progress, &mut summary)?,
        };

        let Sinks { output, mut monitor, .. } = sinks;
        monitor.follow(&self.settings, &summary.findings);
        monitor.finish();
        summary.frames = survey.frames();
        let timeline = monitor.timeline();
        let channels = &take.routing.references;
        summary.references =
            ReferenceSummary::of_several(channels, &references, &weights, &monitor, timeline.removed());
        summary.describe(&timeline.clone().without_gain(take.primary.track(0).gain));
        summary.non_finite_samples = survey.non_finite_samples();
        summary.saturated_samples = output.saturated_samples();
        faults.retain(|&fault| !monitor.disproves(fault, &timeline));
        // To the monitor a copy looks like a leak.
        let is_of_copy = |fault: &Fault| {
            fault.input().is_some_and(|reference| faults.contains(&Fault::CopiedPrimary { reference }))
        };
        let watched: Vec<_> =
            monitor.faults_given(&timeline).into_iter().filter(|fault| !is_of_copy(fault)).collect();
        summary.warnings = self.config.warnings();
        summary.warnings.extend(survey.warnings()?);
        // The survey, the canceller and the monitor can notice the same fault.
        for faults in [faults, watched] {
            let mut warnings: Vec<_> = faults.into_iter().map(Warning::from).collect();
            warnings.retain(|new| summary.warnings.iter().all(|known| known.kind != new.kind));
            summary.warnings.append(&mut warnings);
        }
        summary.warnings.extend(output.warning());
        // A Ctrl-C also ends the program that feeds a pipe, which must not pass for the end of the take.
        progress(if summary.piped { 0.0 } else { 1.0 })?;
        output.finish()?;
        Ok(summary)
    }

    /// `None` stands for the two-pass fit. The references' mean square is known unless they come down a pipe.
    fn engine(&self, reference_mean_square: Option<f64>) -> Result<Option<Engine>> {
        let (settings, format) = (&self.settings, self.take.format());
        match reference_mean_square {
            None => Engine::new(settings, format).map(Some),
            Some(mean_square) if self.config.causal == Some(true) => {
                settings.check_trace_bound(format.rate_hz, mean_square)?;
                Engine::new(settings, format).map(Some)
            }
            Some(_) if settings.algorithm == Algorithm::Auto => Ok(None),
            Some(mean_square) => Engine::for_recording(settings, format, mean_square).map(Some),
        }
    }

    fn run_causally(
        &self,
        engine: Engine,
        survey: &mut InputSurvey,
        sinks: &mut Sinks,
        progress: &mut OnProgress,
        summary: &mut Summary,
    ) -> Result<Learnt> {
        let (mut pass, mut frames_done) = (CausalPass::new(&self.take, engine), 0);
        let total_frames = self.take.known_frames();
        while let Some((block, cleaned)) = pass.next_block()? {
            if summary.piped {
                survey.add(block)?;
            }
            sinks.push(&mut block.stored, &block.primaries, &block.references, cleaned)?;
            frames_done += block.frames;
            sinks.monitor.follow(&self.settings, &pass.engine.findings());
            progress(total_frames.map_or(0.0, |frames| frames_done as f64 / frames as f64))?;
        }
        survey.finish()?;

        let engine = pass.engine;
        (summary.causal, summary.latency_ms) = (true, Some(engine.latency_ms()));
        summary.findings = engine.findings();
        let each = 0..self.take.format().references;
        let references: Vec<_> = each.clone().map(|index| engine.reference_findings(index)).collect();
        let chief = each.clone().max_by_key(|&index| references[index].subtracted_power.to_bits());
        (summary.taps, summary.path) =
            (engine.taps(), chief.map(|index| engine.weights(0, index)).unwrap_or_default());
        let weights: Vec<_> =
            each.filter(|_| summary.taps.is_some()).map(|index| engine.weights(0, index)).collect();
        summary.weights = weights.first().cloned().unwrap_or_default();
        Ok(Learnt { faults: engine.faults().collect(), references, weights })
    }

    fn run_in_two_passes(
        &self,
        sinks: &mut Sinks,
        progress: &mut OnProgress,
        summary: &mut Summary,
    ) -> Result<Learnt> {
        let mut stored = Vec::new();
        let outcome = two_pass::clean(&self.take, self.settings.mains_hz, progress, &mut |block| {
            self.take.primary.source.read(block.start, block.frames, &mut stored)?;
            sinks.monitor.follow_alignment(block.moved_frames);
            sinks.push(&mut stored, block.primaries, block.references, block.cleaned)
        })?;
        summary.findings = outcome.findings;
        summary.path = outcome.path;
        Ok(Learnt { faults: outcome.faults, references: outcome.references, weights: Vec::new() })
    }

    /// What is known before the work starts.
    fn blank_summary(&self) -> Summary {
        let take = &self.take;
        Summary {
            algorithm: self.settings.algorithm,
            piped: take.known_frames().is_none(),
            rate_hz: take.format().rate_hz,
            primary_channels: take.routing.primaries.iter().map(|channel| channel + 1).collect(),
            reference_channel: take.routing.references.first().map(|channel| channel + 1),
            reference_channels: take.routing.references.iter().map(|channel| channel + 1).collect(),
            resampled_from_hz: take.resampled_from_hz,
            ..Summary::default()
        }
    }
}

/// What a canceller knows at the end, beside what the summary has already.
struct Learnt {
    faults: Vec<Fault>,
    references: Vec<ReferenceFindings>,
    /// Those of `lms` or `nlms`, from each reference to the first primary.
    weights: Vec<Vec<f32>>,
}

/// All that a cleaned block goes to.
struct Sinks<'a, 'b> {
    output: OutputFile<'a>,
    monitor: Monitor,
    tap: &'a mut BlockTap<'b>,
}

impl Sinks<'_, '_> {
    fn push(
        &mut self,
        stored: &mut [u8],
        primaries: &[f32],
        references: &[f32],
        cleaned: &[f32],
    ) -> Result<()> {
        self.monitor.push(primaries, references, cleaned);
        (self.tap)(primaries, references, cleaned);
        self.output.write(stored, primaries, cleaned)
    }
}
