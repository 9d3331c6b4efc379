//! Turns a process's machine code into steps in shared memory, for the shim's interpreter.
//!
//! A burst that finds code missing ends, and asks for it. Since each request costs a burst, the
//! answer includes what is likely to be asked for next: where jumps and calls lead from there, and
//! the pages around it, which hold the other cases of a switch.

mod run;
mod source;
mod tidy;

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;

use linesight_binary::instructions::Architecture;
use linesight_interpreter::steps::Action;
use linesight_interpreter::{Code, CodeWriter, Position};
use rustc_hash::{FxHashMap, FxHashSet};
pub use source::{Source, Stability};

use self::run::{Facts, Target, Translated};

/// How many instructions one request follows.
const MOST_FOLLOWED: usize = 1024;
const PAGE: u64 = 4096;
/// The aligned block that is lowered whole. This size about halves the requests of CPython and Lua.
const NEIGHBOURHOOD: u64 = 2 * PAGE;

/// The shared memory has no room for more code until it is [cleared](Lowering::clear).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Full;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Location {
    space: u32,
    address: u64,
}

/// An instruction whose steps are in shared memory.
struct Lowered {
    position: Position,
    facts: Facts,
    /// Whether a request has gone on to where it leads.
    is_followed: bool,
}

/// A direct jump that has yet to be told where its target's steps are.
struct LooseJump {
    position: Position,
    distance: i64,
}

/// The writer of one region of shared memory, which starts as zeros and serves all processes.
pub struct Lowering {
    architecture: Architecture,
    writer: CodeWriter,
    lowered: FxHashMap<Location, Lowered>,
    /// The jumps that are not linked yet, by their targets.
    loose_jumps: FxHashMap<Location, Vec<LooseJump>>,
    whole_pages: FxHashSet<Location>,
}

impl Lowering {
    /// A writer that has lowered nothing yet.
    pub fn new(architecture: Architecture) -> Self {
        let (writer, lowered, loose_jumps, whole_pages) = Default::default();
        Self { architecture, writer, lowered, loose_jumps, whole_pages }
    }

    /// Lowers the code at `address`, unless it is lowered already and hasn't changed, and then what
    /// is likely to follow. `space` is as for [`Code::new`]. Returns whether there was code there.
    pub fn lower(
        &mut self,
        words: &[AtomicU64],
        space: u32,
        address: u64,
        source: &mut impl Source,
    ) -> Result<bool, Full> {
        let (code, start) = (Code::new(words, space), Location { space, address });
        if self.lowered.get(&start).is_some_and(|old| old.facts.hash_of_bytes.is_some()) {
            self.lower_run(code, start, source)?;
        }
        self.follow(code, start, source)?;
        if !self.lowered.contains_key(&start) {
            return Ok(false);
        }
        for page in 0..NEIGHBOURHOOD / PAGE {
            let page = Location { space, address: address - address % NEIGHBOURHOOD + page * PAGE };
            if self.writer.has_ample_room(code) && self.whole_pages.insert(page) {
                self.lower_page(code, page, source)?;
            }
        }
        Ok(true)
    }

    /// Forgets all code, to make room.
    pub fn clear(&mut self, words: &[AtomicU64]) {
        self.writer.clear(Code::new(words, 0));
        // The maps will fill up again, so they keep their memory.
        self.lowered.clear();
        self.loose_jumps.clear();
        self.whole_pages.clear();
    }

    /// Lowers the instructions that `start` leads to, nearest first.
    fn follow(
        &mut self,
        code: Code,
        start: Location,
        source: &mut impl Source,
    ) -> Result<(), Full> {
        let (mut wanted, mut followed) = (VecDeque::from([start.address]), 0);
        while let Some(address) = wanted.pop_front().filter(|_| followed < MOST_FOLLOWED) {
            let lowered = self.instruction(code, Location { address, ..start }, source)?;
            let Some(Lowered { facts, is_followed, .. }) = lowered.filter(|it| !it.is_followed)
            else {
                continue;
            };
            (*is_followed, followed) = (true, followed + 1);
            wanted.extend(facts.goes_on.then(|| address.wrapping_add(facts.length.into())));
            wanted.extend(facts.target.and_then(|target| match target {
                Target::Direct(address) => Some(address),
                Target::PointerAt(address) => source.pointer(address).filter(|&to| to != 0),
            }));
        }
        Ok(())
    }

    /// x86 decoding that starts within an instruction soon falls into step.
    fn lower_page(
        &mut self,
        code: Code,
        page: Location,
        source: &mut impl Source,
    ) -> Result<(), Full> {
        let is_fixed = source.is_code(page.address) == Some(Stability::Fixed);
        let mut next = page;
        while is_fixed && next.address.wrapping_sub(page.address) < PAGE {
            let Some(lowered) = self.instruction(code, next, source)? else { break };
            next.address = next.address.wrapping_add(lowered.facts.length.into());
        }
        Ok(())
    }

    /// The instruction at `location`, which is lowered now if it wasn't before.
    fn instruction(
        &mut self,
        code: Code,
        location: Location,
        source: &mut impl Source,
    ) -> Result<Option<&mut Lowered>, Full> {
        if !self.lowered.contains_key(&location) {
            self.lower_run(code, location, source)?;
        }
        Ok(self.lowered.get_mut(&location))
    }

    fn lower_run(
        &mut self,
        code: Code,
        start: Location,
        source: &mut impl Source,
    ) -> Result<(), Full> {
        let at = |address| Location { address, ..start };
        let run = run::translate(self.architecture, start.address, source, |new| {
            let old = self.lowered.get(&at(new.address));
            old.is_some_and(|old| old.facts.hash_of_bytes == new.facts.hash_of_bytes)
        });

        let first = self.writer.end(code);
        let (mut words, mut positions, mut jumps) = (Vec::new(), Vec::new(), Vec::new());
        for Translated { address, steps, facts } in &run {
            positions.push(first.after(words.len()));
            for step in steps {
                if let Action::Jump { .. } | Action::Branch(_) = step.action {
                    let (position, distance) = (first.after(words.len()), step.right.constant);
                    let target =
                        address.wrapping_add(facts.length.into()).wrapping_add_signed(distance);
                    jumps.push((at(target), LooseJump { position, distance }));
                    words.extend(step.encode_long());
                } else {
                    words.extend(step.encode());
                }
            }
        }
        let addresses = run.iter().map(|instruction| instruction.address);
        self.writer.append(code, &words, addresses.zip(positions.iter().copied())).ok_or(Full)?;

        for (&Translated { address, facts, .. }, position) in run.iter().zip(positions) {
            let lowered = Lowered { position, facts, is_followed: false };
            if let Some(old) = self.lowered.insert(at(address), lowered) {
                code.retire(old.position);
            }
            let waiting = self.loose_jumps.remove(&at(address)).unwrap_or_default();
            waiting.into_iter().for_each(|jump| code.link(jump.position, jump.distance, position));
        }
        for (target, jump) in jumps {
            match self.lowered.get(&target) {
                Some(lowered) => code.link(jump.position, jump.distance, lowered.position),
                None => self.loose_jumps.entry(target).or_default().push(jump),
            }
        }
        Ok(())
    }
}
