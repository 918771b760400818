//! Charts as inline SVG. Positions are percentages, so a chart fits any width and its text keeps its size.

use std::fmt::{self, Display};

/// A line through one value for each tick of the horizontal axis.
pub(super) struct Series {
    /// The CSS class that colours it.
    pub class: String,
    pub values: Vec<f64>,
}

/// A horizontal bar in parts, each a CSS class and a share of the full width, with a tick at each of `marks`.
pub(super) fn bar(parts: &[(&str, f64)], marks: &[f64]) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_str(r#"<svg class="bar" aria-hidden="true">"#)?;
        let mut start = 0.0;
        for (class, share) in parts {
            let width = (share * 100.0).max(0.3);
            write!(f, r#"<rect class="{class}" x="{start:.2}%" width="{width:.2}%" height="16" rx="2"/>"#)?;
            start += width;
        }
        for mark in marks {
            write!(f, r#"<line x1="{0:.2}%" x2="{0:.2}%" y1="18" y2="23"/>"#, mark * 100.0)?;
        }
        f.write_str("</svg>")
    })
}

/// A line chart whose vertical axis runs from zero to a round number at or above `highest`.
pub(super) fn lines(
    title: &str,
    ticks: &[String],
    series: &[Series],
    highest: f64,
    label: fn(f64) -> String,
) -> impl Display {
    fmt::from_fn(move |f| {
        let step = round_step(highest / 4.0);
        let steps = (highest / step).ceil().max(1.0);
        let x = |index: usize| 4.0 + 92.0 * index as f64 / (ticks.len() - 1).max(1) as f64;
        let y = |value: f64| 100.0 - 100.0 * value / (step * steps);
        write!(f, r#"<div class="plot"><svg role="img" aria-label="{title}">"#)?;
        for level in (0..=steps as usize).map(|count| count as f64 * step) {
            let (y, label) =
                (y(level), label(level).replace(".00 ", " ").replace(".0 ", " ").replace(".0%", "%"));
            write!(f, r#"<line class="grid" x2="100%" y1="{y:.2}%" y2="{y:.2}%"/>"#)?;
            write!(f, r#"<text x="-8" y="{y:.2}%" dy="4" text-anchor="end">{label}</text>"#)?;
        }
        for (index, tick) in ticks.iter().enumerate() {
            write!(f, r#"<text x="{:.2}%" y="100%" dy="20" text-anchor="middle">{tick}</text>"#, x(index))?;
        }
        for Series { class, values } in series {
            write!(f, r#"<g class="{class}">"#)?;
            for (index, pair) in values.windows(2).enumerate() {
                let (x1, x2, y1, y2) = (x(index), x(index + 1), y(pair[0]), y(pair[1]));
                write!(f, r#"<line x1="{x1:.2}%" x2="{x2:.2}%" y1="{y1:.2}%" y2="{y2:.2}%"/>"#)?;
            }
            for (index, value) in values.iter().enumerate() {
                let (x, y, label) = (x(index), y(*value), label(*value));
                write!(f, r#"<circle cx="{x:.2}%" cy="{y:.2}%" r="4"><title>{label}</title></circle>"#)?;
            }
            f.write_str("</g>")?;
        }
        f.write_str("</svg></div>")
    })
}

/// The least of 1, 2, 2.5, 5 and 10 times a power of ten that reaches `least`.
fn round_step(least: f64) -> f64 {
    let power = 10_f64.powf(least.log10().floor());
    [1.0, 2.0, 2.5, 5.0]
        .into_iter()
        .map(|factor| factor * power)
        .find(|step| *step >= least)
        .unwrap_or(10.0 * power)
}
