//! A [`Table`]'s cells, for people and for spreadsheets.

use std::borrow::Borrow;

use linesight_analysis::{Key, Measure, Row, Table, Value};

use crate::number::{UNKNOWN, bytes, count, duration, percent};
use crate::{Column, Grid};

/// A column of numbers: its title, and its cell in a row where it was measured.
pub type Metric = (&'static str, fn(&Row) -> Option<String>);

pub const SAMPLES: Metric = ("samples", |row| Some(count(row.cost.samples)));
pub const P50: Metric = ("p50", |row| row.p50.map(|cycles| count(cycles.into())));
pub const P99: Metric = ("p99", |row| row.p99.map(|cycles| count(cycles.into())));
const LATENCY: Metric = ("latency", |row| row.cost.latency().map(count));
const TIME: Metric = ("time", |row| Some(duration(row.cost.period)));

pub fn share(measure: Measure) -> Metric {
    match measure {
        Measure::Latency => ("share", |row| row.cost.latency().map(|_| percent(row.share))),
        Measure::Time | Measure::Events => ("share", |row| Some(percent(row.share))),
    }
}

/// The columns that a recording under `measure` can fill.
pub fn metrics(measure: Measure) -> Vec<Metric> {
    match measure {
        Measure::Latency => vec![share(measure), SAMPLES, LATENCY, P50, P99],
        Measure::Time => vec![share(measure), SAMPLES, TIME],
        Measure::Events => vec![share(measure), SAMPLES],
    }
}

/// The columns for the size of each row's object, in a table by object alone that knows any.
pub fn extents(table: &Table) -> impl Iterator<Item = Metric> + use<> {
    let size: Metric = ("size", |row| row.extent.map(|extent| bytes(extent.size)));
    let blocks: Metric = ("blocks", |row| row.extent.map(|extent| count(extent.blocks)));
    let is_known = table.keys == [Key::Object] && table.rows.iter().any(|row| row.extent.is_some());
    [size, blocks].into_iter().filter(move |_| is_known)
}

/// Numbers first, since names can be of any length. `names` gives the cells under `titles` of the
/// row at a place.
pub fn grid<Names: IntoIterator<Item = String>>(
    rows: &[impl Borrow<Row> + Sync],
    metrics: &[Metric],
    titles: &[&str],
    names: impl Fn(usize) -> Names + Sync,
) -> Grid {
    let numbers = metrics.iter().map(|(title, _)| Column::number(*title));
    let mut grid = Grid::new(numbers.chain(titles.iter().copied().map(Column::text)));
    grid.extend(rows, |place, row| {
        let numbers = metrics.iter().map(|(_, cell)| cell(row.borrow()));
        numbers.map(|cell| cell.unwrap_or_else(|| UNKNOWN.into())).chain(names(place)).collect()
    });
    grid
}

pub fn text(table: &Table, measure: Measure) -> Grid {
    text_of(&table.rows, table, measure)
}

/// Some of the `rows` of `table`.
pub fn text_of(rows: &[impl Borrow<Row> + Sync], table: &Table, measure: Measure) -> Grid {
    let titles: Vec<_> = table.keys.iter().copied().map(Key::name).collect();
    let metrics: Vec<_> = metrics(measure).into_iter().chain(extents(table)).collect();
    grid(rows, &metrics, &titles, |place| rows[place].borrow().values.iter().map(label))
}

/// A stack reads from the access outwards, as in a debugger.
pub fn label(value: &Value) -> String {
    match value {
        Value::Stack(frames) => frames.iter().rev().map(|f| &**f).collect::<Vec<_>>().join(" < "),
        Value::Name(name) => String::from(&**name),
        _ => value.to_string(),
    }
}

/// A value for programs that read only text.
pub fn plain(value: &Value) -> Option<String> {
    match value {
        Value::Unknown => None,
        Value::Flag(flag) => Some(flag.to_string()),
        _ => Some(value.to_string()),
    }
}

/// The keys and costs of a JSON row, in the same order. What is unknown is empty.
pub fn csv(table: &Table) -> Grid {
    fn optional(number: Option<impl ToString>) -> String {
        number.map(|number| number.to_string()).unwrap_or_default()
    }
    let numbers = ["samples", "latency", "share", "p50", "p99"].map(Column::number);
    let mut grid = Grid::new(table.keys.iter().map(|key| Column::text(key.name())).chain(numbers));
    grid.extend(&table.rows, |_, Row { values, cost, share, p50, p99, .. }| {
        let names = values.iter().map(|value| plain(value).unwrap_or_default());
        let (samples, latency) = (cost.samples.to_string(), optional(cost.latency()));
        names.chain([samples, latency, share.to_string(), optional(*p50), optional(*p99)]).collect()
    });
    grid
}
