//! A table of formatted cells, printed as aligned text or as CSV.

use std::io::{self, Write};

use rayon::prelude::*;

use crate::text::{self, clean, inert, shorten};

/// One thread formats this many rows at a time.
const ROWS_PER_TASK: usize = 256;
/// Text is written after this many rows, so that a large table is not held twice.
const ROWS_PER_WRITE: usize = 1 << 12;
const SPACES: &str = "                                                                ";
const GAP: usize = 2;
/// A name cut shorter than this no longer says anything.
const NARROWEST: usize = 8;

/// What a column says of an item, if anything.
pub(crate) type Cell<T> = fn(&T) -> Option<String>;

/// A column's title and kind.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Column {
    title: String,
    numeric: bool,
}

impl Column {
    /// Names: aligned left, and shortened when the table is too wide.
    pub fn text(title: impl Into<String>) -> Self {
        Self { title: title.into(), numeric: false }
    }

    /// Numbers that we formatted: aligned right, and never shortened.
    pub fn number(title: impl Into<String>) -> Self {
        Self { title: title.into(), numeric: true }
    }
}

/// Rows of cells under titled columns. Cells may hold any text: printing makes it safe.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Grid {
    columns: Vec<Column>,
    rows: Vec<Vec<String>>,
}

impl Grid {
    /// A table with no rows yet.
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        Self { columns: columns.into_iter().collect(), rows: Vec::new() }
    }

    /// A row for each of `items`, without the columns that none of them fills.
    pub(crate) fn filled<T>(items: &[T], columns: &[(Column, Cell<T>)]) -> Self {
        let is_filled = |(_, cell): &&(_, Cell<T>)| items.iter().any(|it| cell(it).is_some());
        let (columns, cells): (_, Vec<_>) = columns.iter().filter(is_filled).cloned().unzip();
        let row = |item| cells.iter().map(|cell| cell(item).unwrap_or_default()).collect();
        Self { columns, rows: items.iter().map(row).collect() }
    }

    /// Adds a row, with one cell for each column.
    pub fn push(&mut self, row: impl IntoIterator<Item = String>) {
        self.rows.push(row.into_iter().collect());
    }

    /// Adds the rows that `cells` makes of `items`, which it is given with their places.
    pub fn extend<T: Sync>(
        &mut self,
        items: &[T],
        cells: impl Fn(usize, &T) -> Vec<String> + Sync,
    ) {
        let items = items.par_iter().enumerate().with_min_len(ROWS_PER_TASK);
        self.rows.par_extend(items.map(|(place, item)| cells(place, item)));
    }

    /// The titles, then each row, aligned within `width` columns where names can be shortened.
    pub fn lines(&self, width: usize) -> impl Iterator<Item = String> {
        let widths = self.widths(width);
        let titles = self.text(&[self.titles()], &widths);
        let rows = self.rows.chunks(1).map(move |row| self.text(row, &widths));
        std::iter::once(titles).chain(rows).map(|line| line.trim_end_matches('\n').into())
    }

    /// Writes [`Self::lines`].
    pub fn write_text(&self, out: &mut impl Write, width: usize) -> io::Result<()> {
        let widths = self.widths(width);
        out.write_all(self.text(&[self.titles()], &widths).as_bytes())?;
        for rows in self.rows.chunks(ROWS_PER_WRITE) {
            let pieces = rows.par_chunks(ROWS_PER_TASK).map(|rows| self.text(rows, &widths));
            let pieces: Vec<_> = pieces.collect();
            pieces.iter().try_for_each(|piece| out.write_all(piece.as_bytes()))?;
        }
        Ok(())
    }

    /// Writes the titles and rows as CSV.
    pub fn write_csv(&self, out: &mut impl Write) -> io::Result<()> {
        // The CSV writer's errors hide their kind, and a closed pipe must stay recognisable.
        let mut csv = csv::Writer::from_writer(Vec::new());
        csv.write_record(self.titles())?;
        for row in &self.rows {
            for (cell, column) in row.iter().zip(&self.columns) {
                csv.write_field(&*if column.numeric { cell.into() } else { inert(cell) })?;
            }
            csv.write_record(None::<&str>)?;
        }
        csv.flush()?;
        out.write_all(csv.get_ref())
    }

    /// Each column's natural width, less what the widest names must give up to fit in `total`.
    fn widths(&self, total: usize) -> Vec<usize> {
        let widest = |rows: &[Vec<String>]| -> Vec<usize> {
            let cells = |column| rows.iter().filter_map(move |row| row.get::<usize>(column));
            let widths = |column| cells(column).map(|cell| text::width(&clean(cell)));
            (0..self.columns.len()).map(|column| widths(column).max().unwrap_or(0)).collect()
        };
        let mut widths = self.rows.par_chunks(ROWS_PER_TASK).map(widest).reduce(
            || widest(&[self.titles()]),
            |some, others| some.into_iter().zip(others).map(|(a, b)| a.max(b)).collect(),
        );
        let needed = widths.iter().sum::<usize>() + GAP * widths.len().saturating_sub(1);
        for _ in total..needed {
            let names = widths.iter_mut().zip(&self.columns).filter(|(_, column)| !column.numeric);
            match names.map(|(width, _)| width).max() {
                Some(widest) if *widest > NARROWEST => *widest -= 1,
                _ => break,
            }
        }
        widths
    }

    fn titles(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.title.clone()).collect()
    }

    /// A line for each of `rows`.
    fn text(&self, rows: &[Vec<String>], widths: &[usize]) -> String {
        let mut text = String::with_capacity(rows.len() * text::WIDTH);
        for row in rows {
            // Spaces are written only once text follows them.
            let mut owed = 0;
            for ((cell, column), &width) in row.iter().zip(&self.columns).zip(widths) {
                let cell = clean(cell);
                let cell = shorten(&cell, width);
                let padding = width.saturating_sub(text::width(&cell));
                let (before, after) = if column.numeric { (padding, 0) } else { (0, padding) };
                if cell.is_empty() {
                    owed += width + GAP;
                    continue;
                }
                let spaces = owed + before;
                (0..spaces / SPACES.len()).for_each(|_| text.push_str(SPACES));
                text.push_str(&SPACES[..spaces % SPACES.len()]);
                text.push_str(&cell);
                owed = after + GAP;
            }
            text.push('\n');
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grid() -> Grid {
        let mut grid = Grid::new([Column::text("name"), Column::number("change")]);
        grid.push(["=a_rather_long, name".into(), "-5".into()]);
        grid.push(["b".into(), "1234567".into()]);
        grid
    }

    #[test]
    fn names_give_way_to_numbers() {
        let lines: Vec<_> = grid().lines(20).collect();
        assert_eq!(lines, ["name          change", "=a_r…, name       -5", "b            1234567"]);
    }

    #[test]
    fn csv_quotes_names_and_leaves_numbers() {
        let mut out = Vec::new();
        grid().write_csv(&mut out).unwrap();
        assert_eq!(out, b"name,change\n\"'=a_rather_long, name\",-5\nb,1234567\n");
    }
}
