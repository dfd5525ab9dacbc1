//! What one reading of the inputs shows: the reference's power, damage, and mistakes in the pairing.

use unhum_audio_file::Trouble;
use unhum_core::{Algorithm, Error, Input, Result};
use unhum_dsp::level::energy;
use unhum_offline::Recording;

use super::{
    copy_check::{CopyCheck, CopyKind},
    take::{OpenTake, TakeBlock},
};
use crate::warning::{Warning, input_name};

/// A stream is refused once it has been the same as its reference for so long. A take may open with noise alone.
const SAME_STREAM_SECONDS: u64 = 30;

pub struct InputSurvey<'a> {
    take: &'a OpenTake,
    frames: u64,
    reference_frames: u64,
    reference_energy: f64,
    damaged: [u64; 2],
    /// For each primary, one for each reference.
    copy_checks: Vec<CopyCheck>,
}

impl<'a> InputSurvey<'a> {
    pub fn new(take: &'a OpenTake) -> Result<Self> {
        let format = take.format();
        let pairs = (0..format.primaries)
            .flat_map(|channel| (0..format.references).map(move |source| (channel, source)));
        let copy_checks =
            pairs.map(|(channel, source)| CopyCheck::new(take, channel, source)).collect::<Result<_>>()?;
        Ok(Self { take, frames: 0, reference_frames: 0, reference_energy: 0.0, damaged: [0; 2], copy_checks })
    }

    /// Reads a seekable take through, and refuses one whose inputs are the same audio.
    pub fn whole(take: &'a OpenTake) -> Result<Self> {
        let (mut survey, mut block) = (Self::new(take)?, TakeBlock::default());
        while survey.frames < take.frames() {
            // Integers cannot be damaged, so they have no more to show once they differ from the reference.
            let wanted = take.primary.source.layout.encoding.is_float()
                || survey.copy_checks.iter().any(CopyCheck::is_open);
            let read = if wanted { OpenTake::read_block } else { OpenTake::read_reference_block };
            read(take, survey.frames, take.block_frames(), &mut block)?;
            survey.add(&block)?;
        }
        survey.finish()?;
        Ok(survey)
    }

    /// Takes in the next block.
    pub fn add(&mut self, block: &TakeBlock) -> Result<()> {
        self.frames += block.frames as u64;
        self.reference_frames += block.reference_frames as u64;
        self.reference_energy += block.each_reference().map(energy).sum::<f64>();
        self.damaged = [0, 1].map(|file| self.damaged[file] + block.damaged[file]);

        let primaries = block.primaries.chunks(block.frames.max(1));
        let pairs =
            primaries.flat_map(|primary| block.each_reference().map(move |reference| (primary, reference)));
        for (check, (primary, reference)) in self.copy_checks.iter_mut().zip(pairs) {
            check.add(primary, reference);
        }
        let waited = self.frames >= SAME_STREAM_SECONDS * u64::from(self.take.format().rate_hz);
        if waited && self.take.known_frames().is_none() { self.refuse_copies() } else { Ok(()) }
    }

    /// Says that the take has ended, and refuses one whose inputs were the same audio.
    pub fn finish(&mut self) -> Result<()> {
        self.copy_checks.iter_mut().for_each(CopyCheck::finish);
        self.refuse_copies()
    }

    /// An altered copy is a fair exercise for a textbook filter, so `lms` and `nlms` get only a warning of that.
    fn refuse_copies(&self) -> Result<()> {
        let refused = |copy_kind| copy_kind == CopyKind::Exact || self.take.algorithm == Algorithm::Auto;
        self.copy_message(refused).map(Error::Audio).map_or(Ok(()), Err)
    }

    fn copy_message(&self, counts: impl Fn(CopyKind) -> bool) -> Option<String> {
        let pair = self.copy_checks.iter().position(|check| check.copy_kind().is_some_and(&counts))?;
        let count = self.take.format().references;
        let (primary, index) = (pair / count, pair % count);
        let cure = match count {
            1 => "give a reference that hears only the noise, or --no-reference alone to remove mains hum"
                .into(),
            _ => format!(
                "name the references with --reference-channel, and leave out channel {}",
                self.take.routing.references[index] + 1
            ),
        };
        Some(format!(
            "channel {} of {} is the same audio as {}, so cancelling it would leave silence; {cure}",
            self.take.routing.primaries[primary] + 1,
            self.take.primary.source.name,
            input_name(Input::Reference { index, count }),
        ))
    }

    /// Whether the take has copies, and none of them is a programme.
    pub fn is_exercise(&self) -> bool {
        let copies = || self.copy_checks.iter().filter(|check| check.copy_kind().is_some());
        copies().count() > 0 && copies().all(CopyCheck::is_exercise)
    }

    pub fn frames(&self) -> u64 {
        self.frames
    }

    /// Summed over the references, in the frames that both inputs have.
    pub fn reference_mean_square(&self) -> f64 {
        self.reference_energy / self.reference_frames.max(1) as f64
    }

    pub fn non_finite_samples(&self) -> u64 {
        let count = |(_, trouble)| if let Trouble::NonFinite(samples) = trouble { samples } else { 0 };
        self.troubles().into_iter().map(count).sum()
    }

    /// Everything about the inputs that the user should know, once the primary has been read through.
    pub fn warnings(&self) -> Result<Vec<Warning>> {
        let mut warnings: Vec<_> =
            self.troubles().into_iter().map(|(file, trouble)| Warning::of_file(file, trouble)).collect();
        if self.frames == 0 {
            let message = format!("{} holds no audio; check the recorder", self.take.primary.source.name);
            warnings.push(Warning::new("empty", message));
        } else if self.take.format().has_reference() && self.reference_energy == 0.0 {
            let message = format!(
                "{} reference is silent, so no noise could be learnt from it; check its cable, its gain and \
                 --reference-channel",
                if self.take.format().references == 1 { "the" } else { "every" }
            );
            warnings.push(Warning::new("silent_reference", message));
        }
        warnings.extend(self.copy_message(|_| true).map(|message| Warning::new("same_audio", message)));
        warnings.extend(self.length_warning()?);
        Ok(warnings)
    }

    fn troubles(&self) -> Vec<(&str, Trouble)> {
        let inputs = [Some(&self.take.primary), self.take.reference_file.as_ref()].into_iter().flatten();
        let troubles = inputs.zip(self.damaged).flat_map(|(input, damaged)| {
            let damaged = (damaged > 0).then_some(Trouble::NonFinite(damaged));
            input
                .source
                .troubles()
                .into_iter()
                .chain(damaged)
                .map(|trouble| (input.source.name.as_str(), trouble))
        });
        troubles.collect()
    }

    fn length_warning(&self) -> Result<Option<Warning>> {
        let Some(reference) = self.take.reference_file.as_ref().map(|input| &input.source) else {
            return Ok(None);
        };
        let rate_hz = self.take.format().rate_hz;
        // At another rate, equal lengths can differ by a period of the slower one.
        let slack = self.take.resampled_from_hz.map_or(0, |from_hz| rate_hz.div_ceil(from_hz) as usize + 1);
        let seconds = |frames| frames as f64 / f64::from(rate_hz);
        Ok(if self.reference_frames + (slack as u64) < self.frames {
            let message = format!(
                "the reference is shorter than the primary: it ends at {:.3} s of {:.3} s, and cannot help \
                 from there on; check that both are of the same take",
                seconds(self.reference_frames),
                seconds(self.frames),
            );
            Some(Warning::new("reference_shorter", message))
        } else if reference.read(self.frames, slack + 1, &mut Vec::new())? > slack {
            let message = format!(
                "the reference is longer than the primary, whose {:.3} s the output keeps; check that both \
                 are of the same take",
                seconds(self.frames),
            );
            Some(Warning::new("reference_longer", message))
        } else {
            None
        })
    }
}
