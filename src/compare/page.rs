//! A comparison as one HTML page, with no script and nothing to fetch.

use std::fmt::{self, Display, Formatter, Write};

use super::chart::{self, Series};
use super::text::{HEADINGS, duration, megabytes, percent, shown};
use super::{CacheSize, Comparison, Figures, Outcome, Variant};
use crate::report::grouped;

/// As many as the style sheet has colours for.
const CHARTED_LOOKUPS: usize = 6;

impl Comparison {
    /// The comparison as a self-contained HTML page.
    pub fn page(&self) -> impl Display {
        fmt::from_fn(|f| {
            let job = escaped(&self.job);
            let (class, headline) =
                if self.equal { ("equal", "Same results") } else { ("differs", "Different results") };
            write!(
                f,
                r#"<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{job}: rowpump compare</title>
<style>{}</style></head><body><main>
<header><p class="aside">rowpump compare · {}</p><h1>{job}</h1>
<p class="verdict {class}"><strong>{headline}</strong> {}</p></header>"#,
                include_str!("page.css"),
                self.extent(),
                escaped(&self.verdict),
            )?;
            self.write_differences(f)?;
            self.write_times(f)?;
            self.write_memory(f)?;
            self.write_cache_sizes(f)?;
            self.write_figures(f)?;
            writeln!(
                f,
                "<footer class=\"aside\">The variants took turns, each run on fresh scratch copies. The outputs, rejects \
                 and databases of every run were checked against the first. rowpump {}</footer></main></body></html>",
                env!("CARGO_PKG_VERSION")
            )
        })
    }

    fn write_differences(&self, f: &mut Formatter) -> fmt::Result {
        let reference = &self.variants[0].label;
        for Outcome { label, differences, .. } in &self.variants {
            for difference in differences {
                let (target, summary) = (escaped(&difference.target), escaped(&difference.summary));
                write!(
                    f,
                    r#"<section><h2>“{label}” differs in {target}</h2><p class="aside">{summary}</p>"#
                )?;
                for row in &difference.rows {
                    write!(
                        f,
                        r#"<table class="rows"><tr><th>row {}<th>{reference}<th>{label}"#,
                        grouped(row.number)
                    )?;
                    for cell in &row.cells {
                        let [column, expected, found] =
                            [&cell.column, &shown(&cell.expected), &shown(&cell.found)]
                                .map(|text| escaped(text));
                        let (class, mark) = if cell.differs { ("differs", "≠ ") } else { ("", "") };
                        write!(f, r#"<tr class="{class}"><td>{mark}{column}<td>{expected}<td>{found}"#)?;
                    }
                    f.write_str("</table>")?;
                }
                f.write_str("</section>\n")?;
            }
        }
        Ok(())
    }

    fn write_times(&self, f: &mut Formatter) -> fmt::Result {
        let longest = self.measured().flat_map(|(_, figures)| &figures.runs).copied().fold(0.0, f64::max);
        let best = self.fastest().map_or(0.0, |(_, figures)| figures.seconds);
        f.write_str(r#"<section><h2>Time</h2><p class="aside">A bar is the median; the ticks under it are the single runs.</p>"#)?;
        for (outcome, figures) in self.measured() {
            let load = figures.load_seconds.map(|load| ("load", load / longest));
            let rest = (family(outcome.variant), figures.query_seconds.unwrap_or(figures.seconds) / longest);
            let parts: Vec<_> = load.into_iter().chain([rest]).collect();
            let marks: Vec<f64> = figures.runs.iter().map(|seconds| seconds / longest).collect();
            let ratio = if figures.seconds == best {
                "fastest".into()
            } else {
                format!("{:.1}×", figures.seconds / best)
            };
            let value = format!("<b>{}</b> <small>{ratio}</small>", duration(figures.seconds));
            write_bar(f, outcome, &value, chart::bar(&parts, &marks))?;
        }
        for outcome in &self.variants {
            if let Some(split) = outcome.figures.as_ref().and_then(Figures::split) {
                write!(f, r#"<p class="aside">Staged took {split}. The paler part is the load.</p>"#)?;
            }
            if let Some(reason) = &outcome.declined {
                write!(f, r#"<p class="aside">Staged did not run: {}</p>"#, escaped(reason))?;
            }
        }
        f.write_str("</section>\n")
    }

    fn write_memory(&self, f: &mut Formatter) -> fmt::Result {
        let peaks = self.measured().filter_map(|(outcome, figures)| Some((outcome, figures.peak_bytes?)));
        let Some(most) = peaks.clone().map(|(_, bytes)| bytes).max() else { return Ok(()) };
        f.write_str(
            r#"<section><h2>Peak memory</h2><p class="aside">Each run had a process of its own.</p>"#,
        )?;
        for (outcome, bytes) in peaks {
            let parts = [(family(outcome.variant), bytes as f64 / most as f64)];
            write_bar(f, outcome, &format!("<b>{}</b>", megabytes(bytes)), chart::bar(&parts, &[]))?;
        }
        f.write_str("</section>\n")
    }

    fn write_cache_sizes(&self, f: &mut Formatter) -> fmt::Result {
        let sizes = &self.cache_sizes;
        let Some(first) = sizes.first() else { return Ok(()) };
        let ticks: Vec<String> = sizes.iter().map(|size| abbreviated(size.cache_rows)).collect();
        let mut called: Vec<_> =
            first.figures.lookups.iter().filter(|(_, lookup)| lookup.calls > 0).collect();
        called.sort_by_key(|(_, lookup)| std::cmp::Reverse(lookup.calls));
        let (mut rates, mut legend) = (Vec::new(), String::new());
        for (index, (name, _)) in called.into_iter().take(CHARTED_LOOKUPS).enumerate() {
            let rate = |size: &CacheSize| {
                let lookup = size.figures.lookups[name];
                lookup.cache_hits as f64 / lookup.calls.max(1) as f64
            };
            rates
                .push(Series { class: format!("series s{index}"), values: sizes.iter().map(rate).collect() });
            write!(legend, r#"<span class="key s{index}">{}</span> "#, escaped(name))?;
        }
        let values: Vec<f64> = sizes.iter().map(|size| size.figures.seconds).collect();
        let (longest, times) =
            (values.iter().copied().fold(0.0, f64::max), [Series { class: "series total".into(), values }]);
        writeln!(
            f,
            r#"<section><h2>Cache size</h2><p class="aside">The compiled job with every lookup on a partial cache,
for growing values of <code>cache_rows</code>.</p><div class="pair">
<figure><h3>Hit rate</h3>{}<figcaption>{legend}</figcaption></figure>
<figure><h3>Time</h3>{}<figcaption><span class="key total">the whole job</span></figcaption></figure></div></section>"#,
            chart::lines("Hit rate against cache size", &ticks, &rates, 1.0, percent),
            chart::lines("Time against cache size", &ticks, &times, longest, duration),
        )
    }

    fn write_figures(&self, f: &mut Formatter) -> fmt::Result {
        write!(
            f,
            r#"<section><h2>All figures</h2><div class="wide"><table class="figures"><tr><th>variant<th>{}"#,
            HEADINGS.join("<th>")
        )?;
        for (outcome, figures) in self.measured() {
            write!(f, "<tr><td>{}<td>{}", outcome.label, figures.cells().join("<td>"))?;
        }
        for CacheSize { cache_rows, figures } in &self.cache_sizes {
            write!(
                f,
                r#"<tr class="aside"><td>cache of {} rows<td>{}"#,
                grouped(*cache_rows as u64),
                figures.cells().join("<td>")
            )?;
        }
        f.write_str("</table></div>")?;
        self.notes
            .iter()
            .try_for_each(|note| write!(f, r#"<p class="aside">Note: {}.</p>"#, escaped(note)))?;
        f.write_str("</section>\n")
    }
}

fn write_bar(f: &mut Formatter, outcome: &Outcome, value: &str, bar: impl Display) -> fmt::Result {
    let tag = match (outcome.differences.is_empty(), outcome.as_written) {
        (false, _) => r#" <small class="tag differs">differs</small>"#,
        (true, true) => r#" <small class="tag">as written</small>"#,
        (true, false) => "",
    };
    writeln!(
        f,
        r#"<div class="line"><span>{}{tag}</span>{bar}<span class="value">{value}</span></div>"#,
        outcome.label
    )
}

/// The CSS class that colours a variant's bars.
fn family(variant: Variant) -> &'static str {
    match variant {
        Variant::Staged => "staged",
        _ if variant.is_interpreted() => "interpreted",
        _ => "compiled",
    }
}

/// A power of ten, short enough for an axis.
fn abbreviated(rows: usize) -> String {
    match rows {
        ..1_000 => rows.to_string(),
        1_000..1_000_000 => format!("{}k", rows / 1_000),
        _ => format!("{}M", rows / 1_000_000),
    }
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
