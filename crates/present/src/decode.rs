//! One decoded access, field by field.

use std::io::{self, Write};

use linesight_hardware::{Access, Blocked, Distance, Level, Place, Snoop, Tlb, TlbLevel};
use serde_json::{Value, json};

use crate::json::cell;
use crate::{Column, Format, Grid};

/// An access and the word that stands for it.
#[derive(Clone, Debug)]
pub struct Decoded {
    /// What the word or status says.
    pub access: Access,
    /// The word as given, or the one that a raw status amounts to.
    pub data_src: u64,
    /// Doubts about the input.
    pub warnings: Vec<String>,
}

struct Field {
    name: &'static str,
    value: Value,
    meaning: Option<&'static str>,
}

/// Fields that few CPUs report, which text leaves out when they are unknown.
const RARE: [&str; 3] = ["tlb_level", "blocked", "region"];

impl Decoded {
    /// Prints every field.
    pub fn write(&self, out: &mut impl Write, format: Format) -> io::Result<()> {
        let fields = self.fields();
        match format {
            Format::Json => {
                let members = fields.into_iter().map(|field| (field.name, field.value));
                crate::json::write(out, &self.warnings, Value::from_iter(members))
            }
            Format::Csv => {
                let mut grid = Grid::new(fields.iter().map(|field| Column::text(field.name)));
                grid.push(fields.iter().map(|field| cell(&field.value).unwrap_or_default()));
                grid.write_csv(out)
            }
            Format::Text => {
                let mut grid = Grid::new(["field", "value", "meaning"].map(Column::text));
                for Field { name, value, meaning } in fields {
                    if !(value.is_null() && RARE.contains(&name)) {
                        let value = cell(&value).unwrap_or_else(|| "not reported".into());
                        grid.push([name.into(), value, meaning.unwrap_or_default().into()]);
                    }
                }
                grid.write_text(out, usize::MAX)
            }
        }
    }

    fn fields(&self) -> [Field; 9] {
        fn label(value: Option<impl ToString>) -> Value {
            json!(value.map(|value| value.to_string()))
        }
        let access = self.access;
        let atomic = (access.locked == Some(true)).then_some("an atomic access");
        [
            ("op", label(access.op), None),
            ("level", label(access.level), access.level.and_then(level_meaning)),
            ("snoop", label(access.snoop), access.snoop.map(snoop_meaning)),
            ("tlb", label(access.tlb), access.tlb.map(|tlb| tlb_meaning(tlb, access.tlb_level))),
            ("tlb_level", label(access.tlb_level), None),
            ("lock", json!(access.locked), atomic),
            ("blocked", label(access.blocked), access.blocked.map(blocked_meaning)),
            ("region", label(access.region), None),
            ("data_src", json!(crate::json::hex(self.data_src)), None),
        ]
        .map(|(name, value, meaning)| Field { name, value, meaning })
    }
}

fn level_meaning(level: Level) -> Option<&'static str> {
    Some(match (level.place(), level.distance()) {
        _ if level.is_miss() => "missed this level; what served it is not reported",
        _ if level.is_remote() => "served by another NUMA node",
        (_, Distance::SameNode) => "served from elsewhere in this NUMA node",
        (Place::Lfb | Place::L2MissBuffer, _) => "waited for a line that was already being fetched",
        (Place::Ram, _) => "served by this NUMA node's memory",
        (Place::Pmem, _) => "served by persistent memory",
        _ => return None,
    })
}

fn snoop_meaning(snoop: Snoop) -> &'static str {
    match snoop {
        Snoop::None => "no other core was asked for the line",
        Snoop::Miss => "no other core had the line",
        Snoop::Hit => "the line was found unmodified",
        Snoop::Forward => "another core sent its clean copy",
        Snoop::Peer => "another core sent the line, modified or not",
        Snoop::Hitm => "another core had modified the line",
    }
}

fn tlb_meaning(tlb: Tlb, level: Option<TlbLevel>) -> &'static str {
    match (tlb, level) {
        (Tlb::Hit, Some(TlbLevel::Second)) => "missed the first TLB, but needed no page walk",
        (Tlb::Hit, _) => "needed no page walk",
        (Tlb::Miss, Some(TlbLevel::First)) => "missed the first TLB; the second is not reported",
        (Tlb::Miss, _) => "needed a page walk",
    }
}

fn blocked_meaning(blocked: Blocked) -> &'static str {
    match blocked {
        Blocked::Data => "an earlier store's data could not be forwarded",
        Blocked::Address => "an earlier store's address might have overlapped",
        Blocked::Both => "waited for earlier stores' data and addresses",
    }
}
