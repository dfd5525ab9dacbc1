//! Plots, as inline SVG. Every label is the program's own, so none is escaped.

use unhum_core::limits::rounded;

const HEIGHT: f64 = 250.0;
/// Room for the labels: left, right, top and bottom.
const MARGINS: [f64; 4] = [58.0, 18.0, 12.0, 42.0];
/// The width that fills the page, and half of that.
pub const WIDE: f64 = 1040.0;
pub const NARROW: f64 = 500.0;

#[derive(Clone, Copy)]
pub struct Axis {
    label: &'static str,
    range: [f64; 2],
    logarithmic: bool,
}

impl Axis {
    pub fn linear(label: &'static str, low: f64, high: f64) -> Self {
        Self { label, range: [low, if high > low { high } else { low + 1.0 }], logarithmic: false }
    }

    pub fn logarithmic(label: &'static str, low: f64, high: f64) -> Self {
        Self { label, range: [low, high.max(2.0 * low)], logarithmic: true }
    }

    /// A linear axis that holds zero and every value, with a little room.
    pub fn around(label: &'static str, values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) =
            values.into_iter().fold((0.0, 0.0), |(low, high), value| (value.min(low), value.max(high)));
        let room = 0.08 * (high - low);
        Self::linear(label, if low < 0.0 { low - room } else { low }, high + room)
    }

    /// From 0 at the low end to 1 at the high end.
    fn share(&self, value: f64) -> f64 {
        let warp = |value: f64| if self.logarithmic { value.ln() } else { value };
        ((warp(value) - warp(self.range[0])) / (warp(self.range[1]) - warp(self.range[0]))).clamp(0.0, 1.0)
    }

    fn ticks(&self) -> Vec<f64> {
        let [low, high] = self.range;
        let round_numbers = |from: f64, multiples: &'static [f64]| {
            (from.log10().floor() as i32..)
                .flat_map(move |power| multiples.iter().map(move |multiple| multiple * 10f64.powi(power)))
        };
        if self.logarithmic {
            let multiples: &[f64] = if high / low < 1100.0 { &[1.0, 2.0, 5.0] } else { &[1.0] };
            return round_numbers(low, multiples)
                .skip_while(|&tick| tick < low)
                .take_while(|&tick| tick <= high)
                .collect();
        }
        let least = (high - low) / 7.0;
        let gap = round_numbers(least, &[1.0, 2.0, 5.0]).find(|&gap| gap >= least).unwrap_or(least);
        ((low / gap).ceil() as i64..=(high / gap).floor() as i64).map(|index| index as f64 * gap).collect()
    }
}

pub struct Chart {
    width: f64,
    across: Axis,
    up: Axis,
    drawn: String,
    legend: String,
    marks: usize,
}

impl Chart {
    pub fn new(width: f64, across: Axis, up: Axis) -> Self {
        Self { width, across, up, drawn: String::new(), legend: String::new(), marks: 0 }
    }

    fn x(&self, value: f64) -> f64 {
        MARGINS[0] + self.across.share(value) * (self.width - MARGINS[0] - MARGINS[1])
    }

    fn y(&self, value: f64) -> f64 {
        HEIGHT - MARGINS[3] - self.up.share(value) * (HEIGHT - MARGINS[2] - MARGINS[3])
    }

    /// Adds a curve. Its `name` is also its class in the style sheet.
    pub fn line(mut self, name: &str, points: &[(f64, f64)]) -> Self {
        let finite = points.iter().filter(|(across, up)| across.is_finite() && up.is_finite());
        let points: Vec<_> =
            finite.map(|&(across, up)| format!("{:.1},{:.1}", self.x(across), self.y(up))).collect();
        self.drawn += &format!(r#"<polyline class="{name}" points="{}"/>"#, points.join(" "));
        self.legend += &format!(r#"<span class="key {name}">{name}</span>"#);
        self
    }

    /// Marks a place on the horizontal axis. Each label stands lower than the last, so none overlap.
    pub fn mark(mut self, label: &str, place: f64) -> Self {
        self.marks += 1;
        let (x, top, bottom) = (self.x(place), MARGINS[2], HEIGHT - MARGINS[3]);
        let (anchor, shift) = if self.across.share(place) > 0.3 { ("end", -5) } else { ("start", 5) };
        let y = bottom - 16.0 * self.marks as f64 + 8.0;
        self.drawn += &format!(
            r#"<path class="mark" d="M{x:.1} {top}V{bottom}"/><text class="marked" x="{x:.1}" y="{y}" dx="{shift}" text-anchor="{anchor}">{label}</text>"#
        );
        self
    }

    /// Shades a stretch of the horizontal axis, widely enough to be seen.
    pub fn shade(mut self, from: f64, to: f64) -> Self {
        let (x, top, height) = (self.x(from), MARGINS[2], HEIGHT - MARGINS[2] - MARGINS[3]);
        let width = (self.x(to) - x).max(2.0);
        self.drawn +=
            &format!(r#"<rect class="shade" x="{x:.1}" y="{top}" width="{width:.1}" height="{height}"/>"#);
        self
    }

    /// Fills the plot with the picture at `url`.
    pub fn image(mut self, url: &str) -> Self {
        let [left, right, top, bottom] = MARGINS;
        let (width, height) = (self.width - left - right, HEIGHT - top - bottom);
        self.drawn += &format!(
            r#"<image x="{left}" y="{top}" width="{width}" height="{height}" preserveAspectRatio="none" href="{url}"/>"#
        );
        self
    }

    pub fn figure(&self, title: &str, caption: &str) -> String {
        let (width, [left, _, top, _]) = (self.width, MARGINS);
        let (right, bottom) = (width - MARGINS[1], HEIGHT - MARGINS[3]);
        let mut axes = String::new();
        for tick in self.across.ticks() {
            let (x, y, label) = (self.x(tick), bottom + 16.0, tick_label(tick));
            axes += &format!(
                r#"<path class="grid" d="M{x:.1} {top}V{bottom}"/><text x="{x:.1}" y="{y}">{label}</text>"#
            );
        }
        for tick in self.up.ticks() {
            let (x, y, label) = (left - 7.0, self.y(tick), tick_label(tick));
            axes += &format!(
                r#"<path class="grid" d="M{left} {y:.1}H{right}"/><text x="{x}" y="{y:.1}" dy="4" text-anchor="end">{label}</text>"#
            );
        }
        axes += &format!(
            r#"<text x="{}" y="{}">{}</text>"#,
            (left + right) / 2.0,
            HEIGHT - 6.0,
            self.across.label
        );
        axes += &format!(
            r#"<text transform="translate(12 {}) rotate(-90)">{}</text>"#,
            (top + bottom) / 2.0,
            self.up.label
        );
        let class = if width == WIDE { "wide" } else { "" };
        // A single curve needs no key.
        let legend = if self.legend.matches("<span").count() > 1 { &self.legend } else { "" };
        format!(
            r#"<figure class="{class}"><h2>{title}{legend}</h2><svg viewBox="0 0 {width} {HEIGHT}" role="img" aria-label="{title}" text-anchor="middle">{axes}{}</svg><figcaption>{caption}</figcaption></figure>"#,
            self.drawn
        )
    }
}

fn tick_label(tick: f64) -> String {
    let label = match tick.abs() {
        1000.0.. => rounded(tick / 1000.0, 4) + "k",
        size if size > 0.0 && size < 1e-3 => format!("{tick:.0e}"),
        _ => rounded(tick, 4),
    };
    label.replace('-', "−")
}
