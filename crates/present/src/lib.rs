//! Shows linesight's reports as text, JSON and other formats.
//!
//! This crate formats numbers and computes none. Names come from recordings and binaries that
//! anyone may have written, so each format keeps them as plain text.
//!
//! Each module writes one command's result, as [`report::write`] does. Most tables are a [`Grid`]:
//!
//! ```
//! use linesight_present::{Column, Grid, number};
//!
//! let mut grid = Grid::new([Column::text("object"), Column::number("samples")]);
//! grid.push(["orders".into(), number::count(5223)]);
//! grid.push(["\x1b[2J".into(), number::count(33)]);
//!
//! let lines: Vec<String> = grid.lines(80).collect();
//! assert_eq!(lines[1], r"orders       5,223");
//! assert_eq!(lines[2], r"\u{1b}[2J       33");
//! ```

pub mod decode;
pub mod diff;
pub mod export;
mod grid;
pub mod html;
pub mod json;
pub mod list;
pub mod number;
pub mod perf;
pub mod report;
pub mod sharing;
pub mod stat;
pub mod text;
pub mod tui;

pub use grid::{Column, Grid};

/// How a command prints its result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// Aligned columns and sentences, for people.
    #[default]
    Text,
    /// One object with a `schema` number, for programs.
    Json,
    /// A header and one line per row.
    Csv,
}
