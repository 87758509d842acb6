//! Line charts as SVG, and a page that holds them.

use std::path::Path;

use anyhow::{Context, Result};
use plotters::prelude::*;

/// Okabe and Ito's colours, which the colour-blind can tell apart.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];

pub struct Line {
    pub name: String,
    /// x, y, and the low and the high end of y's spread.
    pub points: Vec<[f64; 4]>,
}

pub struct Plot {
    /// Without the extension.
    pub file: String,
    pub title: String,
    pub axes: [&'static str; 2],
    pub from_zero: bool,
    pub lines: Vec<Line>,
}

impl Plot {
    fn svg(&self) -> Result<String> {
        let points = || self.lines.iter().flat_map(|line| &line.points);
        let span = |values: &mut dyn Iterator<Item = f64>| {
            values.fold((f64::MAX, f64::MIN), |(low, high), x| (low.min(x), high.max(x)))
        };
        let (x, y) = (
            span(&mut points().map(|p| p[0])),
            span(&mut points().flat_map(|p| [p[2], p[3]]).chain(self.from_zero.then_some(0.0))),
        );
        let room = |(low, high): (f64, f64)| (high - low).max(1e-3);
        // The legend gets the top of the chart to itself.
        let y = y.0 - if self.from_zero { 0.0 } else { room(y) * 0.05 }..y.1 + room(y) * 0.13 * self.lines.len() as f64;
        let mut svg = String::new();
        {
            let area = SVGBackend::with_string(&mut svg, (600, 400)).into_drawing_area();
            area.fill(&WHITE)?;
            let mut builder = ChartBuilder::on(&area);
            builder.caption(&self.title, ("sans-serif", 20)).margin(12).x_label_area_size(44).y_label_area_size(62);
            let mut chart = builder.build_cartesian_2d(x.0 - room(x) * 0.03..x.1 + room(x) * 0.03, y)?;
            let short = |value: &f64| ((value * 1e3).round() / 1e3).to_string();
            let mut mesh = chart.configure_mesh();
            mesh.x_desc(self.axes[0])
                .y_desc(self.axes[1])
                .x_labels(9)
                .max_light_lines(0)
                .bold_line_style(BLACK.mix(0.08));
            mesh.x_label_formatter(&short).y_label_formatter(&short).label_style(("sans-serif", 15)).draw()?;
            for (line, &colour) in self.lines.iter().zip(COLOURS.iter().cycle()) {
                chart.draw_series(
                    line.points.iter().map(|&[x, _, low, high]| PathElement::new([(x, low), (x, high)], colour)),
                )?;
                let drawn = chart.draw_series(
                    LineSeries::new(line.points.iter().map(|p| (p[0], p[1])), colour.filled().stroke_width(2))
                        .point_size(3),
                )?;
                drawn
                    .label(&line.name)
                    .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], colour.stroke_width(3)));
            }
            chart
                .configure_series_labels()
                .position(SeriesLabelPosition::UpperRight)
                .label_font(("sans-serif", 15))
                .draw()?;
        }
        Ok(svg)
    }
}

/// Writes `index.html`, which needs no other file, and each plot on its own.
pub fn write_page(folder: &Path, title: &str, text: &str, plots: &[Plot]) -> Result<()> {
    let write = |name: &str, content: &str| {
        let written = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(folder.join(name), content));
        written.with_context(|| format!("cannot write {}", folder.join(name).display()))
    };
    let mut page = format!(
        "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content=\"width=device-width\"><title>{title}</title>\
         <style>body{{font-family:sans-serif;margin:2em}}pre{{overflow:auto}}</style><h1>{title}</h1><pre>{}</pre>",
        text.replace('&', "&amp;").replace('<', "&lt;")
    );
    for plot in plots.iter().filter(|plot| plot.lines.iter().any(|line| !line.points.is_empty())) {
        let svg = plot.svg()?;
        write(&format!("{}.svg", plot.file), &svg)?;
        page += &svg;
    }
    write("index.html", &page)
}
