//! Which recordings a folder holds, and where each one's result goes.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use unhum_core::{Error, Result};
use walkdir::WalkDir;

const WAV_ENDINGS: [&str; 4] = ["wav", "wave", "bwf", "rf64"];
const OTHER_ENDINGS: [&str; 4] = ["flac", "aif", "aiff", "aifc"];

pub struct FileTask {
    pub input: PathBuf,
    pub output: PathBuf,
    pub bytes: u64,
    /// Why it cannot be attempted.
    pub fault: Option<String>,
}

pub struct FolderPlan {
    /// In the order of their names.
    pub tasks: Vec<FileTask>,
    /// The files whose names are not those of recordings that we read.
    pub ignored_files: u64,
}

impl FolderPlan {
    pub fn new(from: &Path, to: &Path) -> Result<Self> {
        let real = |path: &Path| path.canonicalize().ok();
        let real_to = real(to);
        if real_to == real(from) || to.is_file() {
            return Err(Error::Usage(format!(
                "the cleaned takes need a folder of their own, and {} is {}; choose another name",
                to.display(),
                if to.is_file() { "a file" } else { "the input" },
            )));
        }
        // Hidden files are the system's own, such as the `._take.wav` that macOS leaves on a card.
        let wanted = |entry: &walkdir::DirEntry| {
            let is_output = entry.file_type().is_dir() && real_to.is_some() && real(entry.path()) == real_to;
            !is_output && !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        let mut plan = Self { tasks: Vec::new(), ignored_files: 0 };
        for entry in WalkDir::new(from).min_depth(1).follow_links(true).into_iter().filter_entry(wanted) {
            let (input, fault) = match entry {
                Ok(entry) if entry.file_type().is_dir() => continue,
                Ok(entry) if entry.file_type().is_file() && is_recording(entry.path()) => {
                    (entry.into_path(), None)
                }
                Ok(_) => {
                    plan.ignored_files += 1;
                    continue;
                }
                Err(error) => (error.path().unwrap_or(from).into(), Some(error.to_string())),
            };
            let output = to.join(input.strip_prefix(from).unwrap_or(&input));
            let bytes = input.metadata().map_or(0, |metadata| metadata.len());
            plan.tasks.push(FileTask { input, output, bytes, fault });
        }
        plan.tasks.sort_by(|one, other| one.input.cmp(&other.input));
        plan.name_outputs();

        // With the input inside the output folder, one take's result could land on another take.
        let inputs: HashSet<_> = plan.tasks.iter().filter_map(|task| real(&task.input)).collect();
        for task in
            plan.tasks.iter_mut().filter(|task| real(&task.output).is_some_and(|path| inputs.contains(&path)))
        {
            task.fault =
                Some(format!("{} is an input, and an input is never replaced", task.output.display()));
        }
        Ok(plan)
    }

    /// `take.flac` becomes `take.wav`, or `take.flac.wav` where that is taken, in any case of letters.
    fn name_outputs(&mut self) {
        let key = |path: &Path| path.as_os_str().to_ascii_lowercase();
        let (wav, other): (Vec<_>, Vec<_>) =
            self.tasks.iter_mut().partition(|task| ends_in(&task.input, WAV_ENDINGS));
        let mut taken: HashSet<_> = wav.iter().map(|task| key(&task.output)).collect();
        for task in other {
            let mut output = task.output.with_extension("wav");
            while !taken.insert(key(&output)) {
                task.output.as_mut_os_string().push(".wav");
                output.clone_from(&task.output);
            }
            task.output = output;
        }
    }
}

fn is_recording(path: &Path) -> bool {
    ends_in(path, WAV_ENDINGS) || ends_in(path, OTHER_ENDINGS)
}

fn ends_in(path: &Path, endings: [&str; 4]) -> bool {
    path.extension().is_some_and(|ending| endings.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}
