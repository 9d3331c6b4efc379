//! A table of formatted cells, printed as aligned text or as CSV.

use std::io::{self, Write};

use crate::text::{self, clean, inert, shorten};

const GAP: usize = 2;
/// A name cut shorter than this no longer says anything.
const NARROWEST: usize = 8;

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

    /// Adds a row, with one cell for each column.
    pub fn push(&mut self, row: impl IntoIterator<Item = String>) {
        self.rows.push(row.into_iter().collect());
    }

    /// The titles, then each row, aligned within `width` columns where names can be shortened.
    pub fn lines(&self, width: usize) -> impl Iterator<Item = String> {
        let widths = self.widths(width);
        let titles = self.line(self.columns.iter().map(|column| &column.title), &widths);
        let rows = self.rows.iter().map(move |row| self.line(row.iter(), &widths));
        std::iter::once(titles).chain(rows)
    }

    /// Writes [`Self::lines`].
    pub fn write_text(&self, out: &mut impl Write, width: usize) -> io::Result<()> {
        self.lines(width).try_for_each(|line| writeln!(out, "{line}"))
    }

    /// Writes the titles and rows as CSV.
    pub fn write_csv(&self, out: &mut impl Write) -> io::Result<()> {
        // The CSV writer's errors hide their kind, and a closed pipe must stay recognisable.
        let mut csv = csv::Writer::from_writer(Vec::new());
        csv.write_record(self.columns.iter().map(|column| &column.title))?;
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
        let mut widths: Vec<usize> = self.columns.iter().map(|c| text::width(&c.title)).collect();
        for row in &self.rows {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = text::width(&clean(cell)).max(*width);
            }
        }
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

    fn line<'a>(&self, cells: impl Iterator<Item = &'a String>, widths: &[usize]) -> String {
        let mut line = String::with_capacity(text::WIDTH);
        // Spaces are written only once text follows them.
        let mut owed = 0;
        for ((cell, column), &width) in cells.zip(&self.columns).zip(widths) {
            let cell = clean(cell);
            let cell = shorten(&cell, width);
            let padding = width.saturating_sub(text::width(&cell));
            let (before, after) = if column.numeric { (padding, 0) } else { (0, padding) };
            if cell.is_empty() {
                owed += width + GAP;
                continue;
            }
            line.extend(std::iter::repeat_n(' ', owed + before));
            line.push_str(&cell);
            owed = after + GAP;
        }
        line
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
