//! Times symbol and line look-ups in the ELF file that is given as the argument.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use linesight_binary::{Binary, ElfAddress};

const LOOKUPS: usize = 10_000_000;
const LINES: usize = 10_000;

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: measure FILE")?;

    let start = Instant::now();
    let binary = Binary::open(path)?;
    let functions = binary.functions();
    println!("{} functions loaded in {:.1?}", functions.len(), start.elapsed());

    // Multiplying by a large odd number scatters the addresses over all functions.
    let scattered = (0..LINES).filter_map(|n| {
        let n = n.wrapping_mul(0x9e37_79b9);
        let function = functions.get(n.checked_rem(functions.len())? as u32)?;
        Some(function.start + n as u64 % function.size)
    });
    let addresses: Vec<_> = scattered.collect();

    let start = Instant::now();
    for &address in addresses.iter().cycle().take(LOOKUPS) {
        black_box(functions.find(address));
    }
    println!("{:.1} ns a symbol", start.elapsed().as_nanos() as f64 / LOOKUPS as f64);

    let start = Instant::now();
    let mut found = 0;
    for (done, &address) in (1..).zip(&addresses) {
        found += usize::from(!binary.frames(ElfAddress(address)).is_empty());
        if [1, 100, LINES].contains(&done) {
            println!("lines for {found} of {done} addresses after {:.1?}", start.elapsed());
        }
    }
    Ok(())
}
