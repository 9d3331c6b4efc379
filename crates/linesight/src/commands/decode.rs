//! `linesight decode`: explains a `data_src` word or a CPU's raw status.

use std::process::ExitCode;

use anyhow::{Context, anyhow, bail};
use linesight_hardware::{Access, Family, Op};
use linesight_present::decode::Decoded;

use crate::output::{self, FormatFlag};

#[derive(clap::Args)]
#[command(
    override_usage = "linesight decode WORD\n       \
                      linesight decode --cpu FAMILY (--load | --store) STATUS",
    after_help = "\
STATUS is what the hardware wrote:
  Intel PEBS   the record's data source field
  AMD IBS      IBS_OP_DATA2,IBS_OP_DATA3
  POWER        MMCRA on power7, SIER from power8
  Arm SPE      the data source packet, or SOURCE,EVENTS

Examples:
  linesight decode 10268100142
  linesight decode --cpu sandybridge --load 0x17
  linesight decode --cpu zen4 --load 0x2,0x120081"
)]
pub struct Args {
    /// A data_src word as perf prints it, or with --cpu a raw status
    #[arg(value_name = "WORD|STATUS", required = true)]
    numbers: Vec<String>,
    /// Decode a raw status of this CPU family, such as sandybridge, zen4 or power7
    #[arg(long, value_name = "FAMILY")]
    cpu: Option<String>,
    /// The status is a load's
    #[arg(long, requires = "cpu", conflicts_with = "store")]
    load: bool,
    /// The status is a store's
    #[arg(long, requires = "cpu")]
    store: bool,
    #[command(flatten)]
    format: FormatFlag,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let typed = args.numbers.join(" ");
    let decoded = match &args.cpu {
        None => decode_word(&typed)?,
        Some(name) => {
            let family = Family::named(name)?;
            let op = match (args.load, args.store) {
                (true, _) => Op::Load,
                (_, true) => Op::Store,
                _ => bail!("add --load or --store, or leave out --cpu to decode a data_src word"),
            };
            decode_status(family, op, &typed)?
        }
    };
    output::warn(&decoded.warnings);
    output::print(|out| decoded.write(out, args.format.format))?;
    Ok(ExitCode::SUCCESS)
}

fn decode_word(typed: &str) -> anyhow::Result<Decoded> {
    // `perf script` follows the word with its own decoding, which may be pasted along.
    let typed = typed.split('|').next().unwrap_or(typed).trim();
    let Readings { hex, decimal } = Readings::of(typed)?;
    // perf prints hex without 0x, and most words have no letter in them.
    let data_src = match decimal {
        None => hex,
        Some(decimal) => match [hex, decimal].map(Access::is_valid_data_src) {
            [true, false] => hex,
            [false, true] => decimal,
            _ => bail!(
                "{typed} could be hex or decimal; write {hex:#x} if it is hex, as perf prints it, \
                 or {decimal:#x} if it is decimal"
            ),
        },
    };
    let doubt = (!Access::is_valid_data_src(data_src)).then(|| {
        format!(
            "{data_src:#x} has unknown bits or flags that contradict each other; \
             if it is a raw status, add --cpu FAMILY and --load or --store"
        )
    });
    Ok(Decoded {
        access: Access::from_data_src(data_src),
        data_src,
        warnings: Vec::from_iter(doubt),
    })
}

fn decode_status(family: &Family, op: Op, typed: &str) -> anyhow::Result<Decoded> {
    let registers = typed
        .split([',', ':', ' '])
        .filter(|number| !number.is_empty())
        .map(|number| Readings::of(number).map(|read| read.decimal.unwrap_or(read.hex)))
        .collect::<anyhow::Result<Vec<_>>>()?;
    let access = family.decode(op, &registers).map_err(|why| anyhow!("{} {why}", family.name))?;
    Ok(Decoded { access, data_src: access.to_data_src(), warnings: Vec::new() })
}

/// A typed number, which has two readings if it is all digits with no leading zero.
struct Readings {
    hex: u64,
    decimal: Option<u64>,
}

impl Readings {
    fn of(typed: &str) -> anyhow::Result<Self> {
        let plain = typed.trim().to_lowercase().replace('_', "");
        let hex = u64::from_str_radix(plain.strip_prefix("0x").unwrap_or(&plain), 16).ok();
        let decimal = plain.parse().ok().filter(|_| !plain.starts_with('0'));
        // A decimal number may be too long to read as hex.
        let hex = hex.or(decimal).with_context(|| {
            format!("{typed:?} is not a 64-bit number; write one in hex, such as 0x10268100142")
        })?;
        Ok(Self { hex, decimal: decimal.filter(|&decimal| decimal != hex) })
    }
}
