//! One line for each sample.

use std::io::{self, Write};

use linesight_analysis::{Encoder, Numbers, Value};

use super::Samples;
use super::columns::{NUMBERS, numbers, origin};
use crate::report::plain;
use crate::text::inert;

pub fn write(out: &mut impl Write, samples: &Samples) -> io::Result<()> {
    let titles: Vec<_> =
        NUMBERS.iter().map(|column| column.name).chain(samples.name_titles()).collect();
    writeln!(out, "{}", titles.join(","))?;
    for profile in samples.profiles {
        let ending = [origin(profile).map(|value| cell(&value)).join(&b','), vec![b'\n']].concat();
        let lines = Lines { ending };
        profile.stream(&samples.keys, samples.conditions, &lines, |batch| out.write_all(&batch))?;
    }
    Ok(())
}

/// Names are quoted once and then copied, which is several times faster than a CSV writer.
struct Lines {
    ending: Vec<u8>,
}

impl Encoder for Lines {
    type Cell = Vec<u8>;
    type Batch = Vec<u8>;

    fn cell(&self, value: &Value) -> Vec<u8> {
        cell(value)
    }

    #[inline]
    fn row<'c>(
        &self,
        line: &mut Vec<u8>,
        sample: &Numbers,
        cells: impl Iterator<Item = &'c Vec<u8>>,
    ) {
        for (number, column) in numbers(sample).into_iter().zip(&NUMBERS) {
            match number {
                Some(word) if column.is_word => push_hex(line, word),
                Some(count) => line.extend_from_slice(itoa::Buffer::new().format(count).as_bytes()),
                None => {}
            }
            line.push(b',');
        }
        for cell in cells {
            line.extend_from_slice(cell);
            line.push(b',');
        }
        line.extend_from_slice(&self.ending);
    }
}

fn cell(value: &Value) -> Vec<u8> {
    let text = plain(value).unwrap_or_default();
    let text = inert(&text);
    if text.contains([',', '"']) {
        format!("\"{}\"", text.replace('"', "\"\"")).into()
    } else {
        text.as_bytes().into()
    }
}

#[inline]
pub fn push_hex(line: &mut Vec<u8>, word: u64) {
    let digits: [u8; 16] =
        std::array::from_fn(|at| b"0123456789abcdef"[(word >> (60 - 4 * at)) as usize & 15]);
    line.extend_from_slice(b"0x");
    line.extend_from_slice(&digits[(word | 1).leading_zeros() as usize / 4..]);
}
