//! What the dashboard looks like.

use std::collections::VecDeque;

use ratatui::{
    Frame,
    layout::{
        Constraint::{Fill, Length},
        Layout, Rect,
    },
    style::{Color, Stylize},
    text::{Line, Span},
    widgets::{Block, Borders, Paragraph, Wrap},
};
use unhum_core::{Step, diagnosis::monitor::SpectrumPoint, limits::rounded};

use crate::{
    cli::{print, print::count},
    live::{Event, Meters, Session},
};

const LABEL_WIDTH: usize = 10;
/// The left end of a level's bar.
const QUIETEST_LEVEL_DB: f64 = -72.0;
/// Levels above these are shown as hot and as clipping.
const HOT_DB: f64 = -6.0;
const CLIPPING_DB: f64 = -0.5;
/// The bottom and the top of the spectrum.
const SPECTRUM_DB: [f64; 2] = [-100.0, -10.0];
const SPECTRUM_MARKS: [(f64, &str); 7] =
    [(50.0, "50"), (100.0, "100"), (300.0, "300"), (1e3, "1k"), (3e3, "3k"), (1e4, "10k"), (3e4, "30k")];
const EIGHTHS: [&str; 9] = [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];
const KEYS: [(&str, &str); 6] =
    [("b", "bypass"), ("f", "freeze"), ("+ -", "step"), ("a", "auto step"), ("s", "save"), ("q", "quit")];

pub fn draw(frame: &mut Frame, session: &Session, log: &VecDeque<Event>) {
    let Some(meters) = session.meters() else { return };
    let width = frame.area().width;
    let mut facts = vec![title(session, meters), Line::default()];
    facts.extend(meters.levels().map(|(name, db)| level(&name, db, width)));
    facts.extend([Line::default(), row("noise", meters.recently_removed.to_string())]);
    facts.extend([filter(session), timing(session)]);

    // All the warnings that fit, and the latest note.
    let warnings =
        session.journal.standing_warnings().map(|warning| format!("warning: {}", warning.message).yellow());
    let note =
        log.iter().rev().find(|event| matches!(event, Event::Note(_))).map(|note| note.to_string().into());
    let messages: Vec<Line> = note.into_iter().chain(warnings).map(Line::from).collect();
    let rows: usize = messages.iter().map(|line| line.width() / usize::from(width.max(11) - 10) + 1).sum();
    let rows = rows.min(usize::from(frame.area().height) / 3) as u16;

    let [top, middle, bottom, last] =
        Layout::vertical([Length(facts.len() as u16), Fill(1), Length(rows), Length(1)]).areas(frame.area());
    frame.render_widget(Paragraph::new(facts), top);
    spectrum(frame, middle, meters);
    frame.render_widget(Paragraph::new(messages).wrap(Wrap { trim: true }), bottom);
    let keys =
        KEYS.into_iter().flat_map(|(key, job)| [format!(" {key} ").reversed(), format!(" {job}  ").into()]);
    frame.render_widget(Line::from_iter(keys), last);
}

fn title(session: &Session, meters: &Meters) -> Line<'static> {
    let mut spans = vec![format!("{:LABEL_WIDTH$}", "unhum").bold()];
    for (shown, flag) in [(session.is_bypassed(), " BYPASSED "), (session.is_frozen(), " FROZEN ")] {
        if shown {
            spans.extend([flag.yellow().reversed(), " ".into()]);
        }
    }
    let seconds = session.seconds() as u64;
    spans.push(format!("{}:{:02}:{:02}  ", seconds / 3600, seconds / 60 % 60, seconds % 60).into());
    if session.config().live.record.is_some() {
        spans.push("recording  ".red());
    }
    spans.push(match session.device_names() {
        Some([input, output]) => format!("{} Hz  {input} → {output}", meters.format().rate_hz).into(),
        None => " WAITING FOR THE DEVICE ".red().reversed(),
    });
    spans.into()
}

fn row(label: &str, text: String) -> Line<'static> {
    Line::from_iter([format!("{label:LABEL_WIDTH$}").dim(), text.into()])
}

fn level(name: &str, db: f64, width: u16) -> Line<'static> {
    let number = if db > SPECTRUM_DB[0] { format!("{db:4.0} dBFS ") } else { "  silence ".into() };
    let room = usize::from(width).saturating_sub(LABEL_WIDTH + number.len());
    let lit = ((1.0 - db / QUIETEST_LEVEL_DB).clamp(0.0, 1.0) * room as f64) as usize;
    let colour = match db {
        CLIPPING_DB.. => Color::Red,
        HOT_DB.. => Color::Yellow,
        _ => Color::Green,
    };
    let mut line = row(name, number);
    line.extend(["━".repeat(lit).fg(colour), "·".repeat(room - lit).dim()]);
    line
}

fn filter(session: &Session) -> Line<'static> {
    let (settings, findings) = (session.settings(), session.status().findings);
    let Some(taps) = session.taps() else {
        let found = print::findings(&findings, session.routing().references.len());
        return row("auto", if found.is_empty() { "listening".into() } else { found.join(", ") });
    };
    let applied = findings.step.unwrap_or(0.0);
    let step = match settings.step {
        Step::Auto => format!("auto, now {applied:.1e}"),
        Step::Fixed(step) => step.to_string(),
    };
    let bound = findings.step_bound.filter(|bound| bound.is_finite()).map(|bound| {
        format!(", {}% of the bound {}", rounded(100.0 * applied / bound, 2), rounded(bound, 3))
    });
    row(settings.algorithm.name(), format!("{taps} taps, step {step}{}", bound.unwrap_or_default()))
}

fn timing(session: &Session) -> Line<'static> {
    let status = session.status();
    let parts = [
        status.round_trip_ms.map(|ms| format!("{ms:.1} ms round trip")),
        Some(format!("buffer {}", status.buffer_frames)),
        Some(format!("load {:.0}%", 100.0 * status.load)),
        Some(count(session.xruns(), "xrun")),
        status.clock_drift_ppm.map(|ppm| format!("clocks {ppm:+} ppm")),
    ];
    row("latency", parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

/// Solid bars for what is left, under a shade for what was there before.
fn spectrum(frame: &mut Frame, area: Rect, meters: &Meters) {
    let legend = Line::from_iter(["spectrum ".dim(), "░ before ".red(), "█ after ".cyan()]);
    let block = Block::new().borders(Borders::TOP).title(legend);
    let inside = block.inner(area);
    frame.render_widget(block, area);
    let (rows, columns) =
        (inside.height.saturating_sub(1), usize::from(inside.width).saturating_sub(LABEL_WIDTH));
    if rows == 0 || columns < 2 {
        return;
    }
    let bands = meters.monitor.spectra(columns);
    let row_db = (SPECTRUM_DB[1] - SPECTRUM_DB[0]) / f64::from(rows);
    let line = |index: u16| {
        let floor_db = SPECTRUM_DB[0] + f64::from(index) * row_db;
        let label = if index.is_multiple_of(3) { format!("{floor_db:4.0} dB") } else { String::new() };
        let mut line = row(&label, String::new());
        line.extend(
            bands
                .iter()
                .map(|band| cell((band.before_db - floor_db) / row_db, (band.after_db - floor_db) / row_db)),
        );
        line
    };
    let lines: Vec<_> = (0..rows).rev().map(line).chain([row("  Hz", axis(&bands)).dim()]).collect();
    frame.render_widget(Paragraph::new(lines), inside);
}

/// One character of a bar, given how many rows above its floor the two levels lie.
fn cell(before: f64, after: f64) -> Span<'static> {
    if before >= 1.0 && after < 0.5 {
        "░".red()
    } else {
        EIGHTHS[(8.0 * after).clamp(0.0, 8.0) as usize].cyan()
    }
}

fn axis(bands: &[SpectrumPoint]) -> String {
    let mut axis = String::new();
    for (hz, mark) in SPECTRUM_MARKS {
        let column = bands.windows(2).position(|pair| (pair[0].hz..pair[1].hz).contains(&hz));
        if let Some(column) = column.filter(|&column| column >= axis.len()) {
            axis = format!("{axis:column$}{mark} ");
        }
    }
    axis
}
