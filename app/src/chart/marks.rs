//! Draws a chart's series with plotters, each on a layer whose colour the style sheet sets.

use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::axes::Scale;
use super::{Chart, Series, Style};

/// plotters works in whole pixels, so the canvas is finer than any screen and then stretched.
const CANVAS: (u32, u32) = (4000, 1000);
/// The gap on each side of a bar, as a share of its slot's width.
const BAR_MARGIN: f64 = 0.1;

type Canvas<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// Draws one SVG for each series. They hold only numbers and class names, never a user's text.
pub(super) fn layers(chart: &Chart, scale: &Scale) -> String {
    let mut floors = vec![0.0; chart.slots.len()];
    let layer = |series: &Series| {
        let mut svg = String::new();
        if let Err(error) = draw(&mut svg, chart, scale, series, &mut floors) {
            tracing::error!("drawing a chart failed: {error}");
            return String::new();
        }
        let dashes = if series.style == Style::Dashed { "dashed" } else { "" };
        let opening =
            format!(r#"<svg class="{} {dashes}" preserveAspectRatio="none""#, series.colour);
        svg.replacen("<svg", &opening, 1).replace("#000000", "currentColor")
    };
    chart.series.iter().map(layer).collect()
}

fn draw(
    svg: &mut String,
    chart: &Chart,
    scale: &Scale,
    series: &Series,
    floors: &mut [f64],
) -> Drawn {
    let area = SVGBackend::with_string(svg, CANVAS).into_drawing_area();
    let mut canvas = ChartBuilder::on(&area).build_cartesian_2d(0.0..1.0, scale.low..scale.high)?;
    match series.style {
        Style::Bars => bars(&mut canvas, chart, series, floors)?,
        Style::Area | Style::Dashed => line(&mut canvas, chart, series)?,
        Style::Steps => steps(&mut canvas, chart, series)?,
    }
    area.present()
}

fn bars(canvas: &mut Canvas, chart: &Chart, series: &Series, floors: &mut [f64]) -> Drawn {
    let bars =
        chart.slots.iter().zip(&series.values).zip(floors).filter_map(|((slot, value), floor)| {
            let height = value.filter(|amount| amount.0 > 0)?.0 as f64;
            let (start, end) = chart.span(*slot);
            let margin = (end - start) * BAR_MARGIN;
            *floor += height;
            Some(Rectangle::new(
                [(start + margin, *floor - height), (end - margin, *floor)],
                BLACK.filled(),
            ))
        });
    canvas.draw_series(bars).map(drop)
}

fn steps(canvas: &mut Canvas, chart: &Chart, series: &Series) -> Drawn {
    let levels = chart.slots.iter().zip(&series.values).map(|(slot, value)| {
        let (start, end) = chart.span(*slot);
        value.map(|level| [(start, level.0 as f64), (end, level.0 as f64)])
    });
    for unbroken in levels.collect::<Vec<_>>().split(Option::is_none).filter(|run| !run.is_empty())
    {
        canvas.draw_series(LineSeries::new(unbroken.iter().flatten().flatten().copied(), BLACK))?;
    }
    Ok(())
}

fn line(canvas: &mut Canvas, chart: &Chart, series: &Series) -> Drawn {
    let points = chart.slots.iter().zip(&series.values);
    let points: Vec<(f64, f64)> = points
        .filter_map(|(slot, value)| Some((chart.span(*slot).1, (*value)?.0 as f64)))
        .collect();
    if series.style == Style::Area && !points.is_empty() {
        canvas.draw_series(AreaSeries::new(points.clone(), 0.0, BLACK.mix(0.12)))?;
    }
    canvas.draw_series(LineSeries::new(points, BLACK)).map(drop)
}
