//! `unhum devices`.

use unhum_core::Result;

use super::{print, print::note};
use crate::live::{devices, devices::Entry};

#[derive(clap::Args)]
pub struct DevicesArgs {
    /// The sound system to ask, such as alsa, jack, pipewire or pulseaudio
    #[arg(long, value_name = "NAME")]
    host: Option<String>,

    /// Print the list as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: DevicesArgs) -> Result<()> {
    let entries = devices::list(args.host.as_deref())?;
    if args.json {
        return print::json(&serde_json::json!({ "devices": entries }));
    }
    if entries.is_empty() {
        note!("there is no sound card; plug one in, or clean a recording with `unhum process`");
    }
    print::to_stdout(table(&entries).as_bytes())
}

/// One line for each device: its id, its directions and its name.
pub fn table(entries: &[Entry]) -> String {
    let width = entries.iter().map(|entry| entry.id.chars().count()).max().unwrap_or(0);
    let line = |entry: &Entry| {
        let [input, output] =
            [(entry.input, "in"), (entry.output, "out")].map(|(has, word)| if has { word } else { "" });
        format!("{:width$}  {input:2} {output:3}  {}\n", entry.id, entry.name)
    };
    entries.iter().map(line).collect()
}
