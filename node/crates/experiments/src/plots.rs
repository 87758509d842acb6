//! Line charts as SVG.

use std::ops::Range;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::element::DashedPathElement;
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
/// The corners of each series' mark, in pixels from its dot.
const MARKS: [&[(i32, i32)]; 7] = [
    &[(-4, -4), (4, -4), (4, 4), (-4, 4)],
    &[(0, -6), (6, 4), (-6, 4)],
    &[(0, -6), (6, 0), (0, 6), (-6, 0)],
    &[(-6, -4), (6, -4), (0, 6)],
    &[(-5, -5), (5, 5), (5, -5), (-5, 5)],
    &[(-6, 0), (4, -6), (4, 6)],
    &[(-5, -5), (5, -5), (-5, 5), (5, 5)],
];
/// Of each series in turn, and then of a guide: the pixels of a dash and of a gap.
const DASHES: [(u32, u32); 3] = [(WIDTH, 0), (10, 4), (3, 3)];
const GUIDE_DASHES: (u32, u32) = (6, 5);
const GUIDE: RGBColor = RGBColor(130, 130, 130);
/// In pixels. The legend is below the chart, in two columns.
const WIDTH: u32 = 600;
const CHART_HEIGHT: u32 = 360;
const LEGEND_ROW: u32 = 22;
const FONT: (&str, u32) = ("sans-serif", 17);

#[derive(Clone, Copy)]
pub struct Dot {
    pub x: f64,
    pub y: f64,
    /// The ends of y's spread.
    pub low: f64,
    pub high: f64,
}

impl Dot {
    pub fn exact(x: f64, y: f64) -> Self {
        Self { x, y, low: y, high: y }
    }
}

#[derive(Clone, Copy)]
pub enum Pen {
    /// A colour, a mark and dashes of its own, so that it can be told apart in print. One thing has one number in
    /// every plot of a page.
    Series(usize),
    /// Grey and dashed: what would be perfect.
    Guide,
}

pub struct Line {
    pub name: String,
    pub pen: Pen,
    pub dots: Vec<Dot>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scale {
    /// Never beyond 0 and 100.
    Percent,
    FromZero,
    /// With ticks only at whole numbers.
    Count,
}

pub struct Axis {
    pub name: &'static str,
    pub scale: Scale,
}

pub struct Plot {
    /// Without the extension.
    pub file: String,
    pub title: String,
    pub caption: String,
    pub x: Axis,
    pub y: Axis,
    pub lines: Vec<Line>,
}

fn to_three_decimals(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
}

impl Axis {
    fn range(&self, values: impl Iterator<Item = f64> + Clone) -> Range<f64> {
        let least = values.clone().fold(f64::MAX, f64::min);
        let most = values.fold(f64::MIN, f64::max);
        match self.scale {
            Scale::Percent => {
                let margin = (0.05 * (most - least)).max(0.1);
                (least - margin).max(0.0)..(most + margin).min(100.0)
            }
            Scale::FromZero => 0.0..(1.05 * most).max(1e-3),
            Scale::Count => least - 0.2..most + 0.2,
        }
    }

    fn ticks(&self, range: &Range<f64>) -> usize {
        const MOST: usize = 12;
        if self.scale == Scale::Count { MOST.min((range.end - range.start) as usize + 1) } else { 9 }
    }

    fn label(&self, value: f64) -> String {
        let rounded = to_three_decimals(value);
        if self.scale == Scale::Count && rounded.fract() != 0.0 { String::new() } else { rounded.to_string() }
    }
}

impl Line {
    fn colour(&self) -> RGBColor {
        match self.pen {
            Pen::Series(number) => COLOURS[number % COLOURS.len()],
            Pen::Guide => GUIDE,
        }
    }

    fn dashes(&self) -> (u32, u32) {
        match self.pen {
            Pen::Series(number) => DASHES[number % DASHES.len()],
            Pen::Guide => GUIDE_DASHES,
        }
    }

    /// An outline, so that a mark hides none beneath it.
    fn mark(&self) -> Vec<(i32, i32)> {
        let Pen::Series(number) = self.pen else { return Vec::new() };
        let corners = MARKS[number % MARKS.len()];
        corners.iter().chain(&corners[..2]).copied().collect()
    }
}

impl Plot {
    fn drawn_lines(&self) -> impl Iterator<Item = &Line> + Clone {
        self.lines.iter().filter(|line| !line.dots.is_empty())
    }

    pub fn is_empty(&self) -> bool {
        self.drawn_lines().all(|line| matches!(line.pen, Pen::Guide))
    }

    /// A header, and then a row for each dot.
    pub fn table(&self) -> Vec<[String; 5]> {
        let mut rows = vec![["series", self.x.name, self.y.name, "low", "high"].map(String::from)];
        for line in self.drawn_lines() {
            for dot in &line.dots {
                let [x, y, low, high] =
                    [dot.x, dot.y, dot.low, dot.high].map(|value| to_three_decimals(value).to_string());
                rows.push([line.name.clone(), x, y, low, high]);
            }
        }
        rows
    }

    pub fn svg(&self) -> Result<String> {
        let mut svg = String::new();
        let legend_height = LEGEND_ROW * self.drawn_lines().count().div_ceil(2) as u32;
        let area = SVGBackend::with_string(&mut svg, (WIDTH, CHART_HEIGHT + legend_height + 8)).into_drawing_area();
        area.fill(&WHITE)?;
        let (chart, legend) = area.split_vertically(CHART_HEIGHT);
        self.draw_chart(&chart)?;
        self.draw_legend(&legend)?;
        drop((area, chart, legend));
        Ok(svg)
    }

    fn draw_chart(&self, area: &DrawingArea<SVGBackend, Shift>) -> Result<()> {
        let dots = self.lines.iter().flat_map(|line| &line.dots);
        let across = self.x.range(dots.clone().map(|dot| dot.x));
        let up = self.y.range(dots.flat_map(|dot| [dot.low, dot.high]));
        let mut builder = ChartBuilder::on(area);
        builder.caption(&self.title, ("sans-serif", 21)).margin(14).x_label_area_size(44).y_label_area_size(62);
        let mut chart = builder.build_cartesian_2d(across.clone(), up.clone())?;
        chart
            .configure_mesh()
            .x_desc(self.x.name)
            .y_desc(self.y.name)
            .x_labels(self.x.ticks(&across))
            .y_labels(self.y.ticks(&up))
            .x_label_formatter(&|value| self.x.label(*value))
            .y_label_formatter(&|value| self.y.label(*value))
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.08))
            .label_style(FONT)
            .draw()?;
        // The first is the one that matters most, so it lies on top.
        for line in Vec::from_iter(self.drawn_lines()).into_iter().rev() {
            let colour = line.colour();
            let points = line.dots.iter().map(|dot| (dot.x, dot.y));
            let (dash, gap) = line.dashes();
            chart.draw_series(DashedLineSeries::new(points.clone(), dash, gap, colour.stroke_width(2)))?;
            chart.draw_series(
                line.dots.iter().map(|dot| PathElement::new([(dot.x, dot.low), (dot.x, dot.high)], colour)),
            )?;
            chart.draw_series(
                points.map(|point| EmptyElement::at(point) + PathElement::new(line.mark(), colour.stroke_width(2))),
            )?;
        }
        Ok(())
    }

    fn draw_legend(&self, area: &DrawingArea<SVGBackend, Shift>) -> Result<()> {
        for (place, line) in (0..).zip(self.drawn_lines()) {
            let x = 40 + place % 2 * 280;
            let y = 10 + place / 2 * LEGEND_ROW as i32;
            let (dash, gap) = line.dashes();
            let stroke = line.colour().stroke_width(2);
            area.draw(&DashedPathElement::new([(x - 24, y), (x + 18, y)], dash, gap, stroke))?;
            area.draw(&(EmptyElement::at((x - 3, y)) + PathElement::new(line.mark(), stroke)))?;
            area.draw(&Text::new(line.name.as_str(), (x + 24, y - 6), FONT))?;
        }
        Ok(())
    }
}
