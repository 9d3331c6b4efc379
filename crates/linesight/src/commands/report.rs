//! `linesight report`

use std::process::ExitCode;

use linesight_analysis::{Condition, Key, Profile, Query, Report};
use linesight_present::{Format, report};

use super::input::Input;
use crate::output::{self, FormatFlag};

/// The rows of each table of the first screen, and of a table that `--sort` asks for.
const SUMMARY_ROWS: usize = 8;
const TABLE_ROWS: usize = 30;

#[derive(clap::Args)]
#[command(after_long_help = help())]
pub struct Args {
    #[command(flatten)]
    view: View,
    #[command(flatten)]
    input: Input,
}

/// What to show of a recording.
#[derive(clap::Args)]
pub struct View {
    /// Print one table, grouped by these keys
    #[arg(short, long, value_name = "KEYS", value_parser = keys)]
    sort: Vec<Keys>,
    /// Count only matching samples: KEY=VALUE or KEY!=VALUE, where * matches anything
    #[arg(long = "where", value_name = "KEY=VALUE")]
    conditions: Vec<Condition>,
    /// Keep the N costliest rows, or all for 0 [default: a screenful of text, all of JSON or CSV]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    format: FormatFlag,
}

#[derive(Clone)]
struct Keys(Vec<Key>);

fn keys(list: &str) -> anyhow::Result<Keys> {
    let words = list.split([',', ' ']).filter(|word| !word.is_empty());
    let keys: Vec<Key> = words.map(str::parse).collect::<Result<_, _>>()?;
    anyhow::ensure!(!keys.is_empty(), "name at least one key, such as object,function");
    Ok(Keys(keys))
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    args.view.show(&args.input.open()?)?;
    Ok(ExitCode::SUCCESS)
}

impl View {
    pub fn format(&self) -> Format {
        self.format.format
    }

    pub fn show(&self, profiles: &[Profile]) -> anyhow::Result<()> {
        let report = Report::new(profiles, &self.query())?;
        output::warn(&report.warnings);
        output::print(|out| report::write(out, &report, self.format.format, output::width()))
    }

    fn query(&self) -> Query {
        let mut sort = Vec::new();
        for key in self.sort.iter().flat_map(|keys| &keys.0) {
            if !sort.contains(key) {
                sort.push(*key);
            }
        }
        let top = self.top.unwrap_or(match self.format.format {
            Format::Text if sort.is_empty() => SUMMARY_ROWS,
            Format::Text if sort != [Key::Time] => TABLE_ROWS,
            _ => 0,
        });
        Query { sort, conditions: self.conditions.clone(), top }
    }
}

fn help() -> String {
    let keys = Key::ALL.iter().map(|key| format!("  {key:17} {}\n", key.help()));
    format!(
        "Keys:\n{}\nExamples:
  linesight report
  linesight report --sort object,source --top 10
  linesight report --where level=RAM --sort function --format json",
        keys.collect::<String>()
    )
}
