//! Types for the addresses in one function.
//!
//! Variables make claims of the form "a `T` starts at this sum of symbols". Loads, stores, calls
//! and joins make more from those. An address is then located by subtracting each claim on its
//! base: what remains must be an offset and strides that fit the type.

mod claims;
mod locations;
mod propagate;
mod receiver;
mod signature;
mod variables;

use std::sync::Arc;

use claims::{Claim, Claims, Located, Name, Subject};
use receiver::Receiver;
use rustc_hash::FxHashMap;
pub use signature::Signature;

use super::catalog::{Node, Storage};
use super::flow::{DataFlow, Graph, Link, Value};
use super::program::Program;
use super::{Evidence, TypedAccess};
use crate::ElfAddress;
use crate::dwarf::Die;

/// Larger functions are not analysed. An interpreter's main loop is a twentieth of this.
const MAX_CODE_BYTES: u64 = 2 << 20;

/// What is kept of a function's analysis.
pub struct Summary {
    /// By the instruction's address.
    accesses: FxHashMap<u64, (Located, u16)>,
    /// By the call's return address.
    receivers: FxHashMap<u64, Receiver>,
}

impl Summary {
    pub fn new(program: Program<'_>, function: Die<'_>) -> Option<Self> {
        let analysis = Analysis::new(program, function)?;
        let instructions = &analysis.flow.graph.instructions;
        let accesses = instructions.iter().enumerate().filter_map(|(at, instruction)| {
            let access = instruction.accesses.iter().find(|access| !access.implicit)?;
            let located = analysis.locate(&analysis.flow.address(at, access)?, at, access.width)?;
            Some((instruction.address, (located, access.width)))
        });
        Some(Self { accesses: accesses.collect(), receivers: analysis.receivers() })
    }

    pub fn access(&self, address: ElfAddress) -> Option<TypedAccess> {
        let (located, width) = self.accesses.get(&address.0)?;
        let parts: Vec<_> = located.node.descend(located.offset).collect();
        // An `Arc<Mutex<Stats>>` is a `Stats` to the user, and an array is its elements.
        let own = parts.iter().find(|part| part.node.is_own_record());
        let element = located.node.element();
        let (node, offset): (&Node, _) = match own {
            Some(part) => (part.node, part.offset),
            None => (element, located.offset.checked_rem(element.size)?),
        };
        Some(TypedAccess {
            ty: node.layout(),
            offset,
            exact: located
                .strides
                .iter()
                .all(|stride| stride.is_multiple_of(node.size) && offset < node.size),
            width: (*width > 0).then_some((*width).into()),
            variable: located.name.as_ref().map(|name| name.text.to_string()),
            evidence: located.evidence,
        })
    }

    pub fn receiver(&self, return_address: ElfAddress) -> Option<&Receiver> {
        self.receivers.get(&return_address.0)
    }
}

struct Analysis<'a> {
    program: Program<'a>,
    function: Die<'a>,
    flow: DataFlow,
    claims: Claims,
}

impl<'a> Analysis<'a> {
    fn new(program: Program<'a>, function: Die<'a>) -> Option<Self> {
        let (architecture, ranges) =
            (program.binary.architecture()?, variables::code_ranges(function));
        let (mut instructions, mut budget) = (Vec::new(), MAX_CODE_BYTES);
        for range in &ranges {
            let length = range.end.checked_sub(range.start)?;
            budget = budget.checked_sub(length)?;
            let code = program.binary.bytes_at(ElfAddress(range.start))?.get(..length as usize)?;
            instructions.extend(architecture.decode(code, range.start));
        }
        // Where a function has a cold part, the range with its entry is listed first.
        let entry = ranges.first()?.start;
        let flow = DataFlow::new(architecture, Graph::new(instructions, entry)?, &program)?;
        let claims = variables::declare(program.catalog, function, &flow);
        let mut analysis = Self { program, function, flow, claims };
        analysis.propagate(entry);
        Some(analysis)
    }

    /// What `address` is a position in at the instruction `at`, for an access of `width` bytes,
    /// or of 0 for a pointer that is only passed on.
    fn locate(&self, address: &Value, at: usize, width: u16) -> Option<Located> {
        let claims = address.bases().flat_map(|base| self.claims.based_on(base));
        let mut candidates: Vec<_> = claims
            .filter(|claim| claim.start.bases().all(|base| address.has(base)))
            .filter_map(|claim| {
                let evidence = self.evidence(claim, at)?;
                Located::new(claim, self.node(claim)?, address, evidence)
            })
            .collect();
        if candidates.is_empty() {
            candidates.extend(self.in_static(address));
        }
        candidates.retain(|candidate| width == 0 || candidate.suits(width.into()));
        Located::choose(&candidates)
    }

    fn node(&self, claim: &Claim) -> Option<Arc<Node>> {
        match &claim.subject {
            Subject::Pointee(pointee) => self.program.catalog.target(*pointee),
            Subject::Object(node, _) | Subject::Variable(node, _) => Some(node.clone()),
        }
    }

    /// How far `claim` holds at the instruction `at`. One made on another path doesn't: that is
    /// where a pointer is cast to another type.
    fn evidence(&self, claim: &Claim, at: usize) -> Option<Evidence> {
        let (graph, mut spans) = (&self.flow.graph, claim.spans.iter());
        if spans.clone().any(|span| span.contains(&at)) {
            Some(claim.evidence)
        } else if claim.start.has(self.flow.stack()) {
            None // Variables take turns in the same bytes of the frame.
        } else if spans.clone().any(|span| graph.dominates(span.start, at)) {
            Some(claim.evidence.min(Evidence::Derived))
        } else {
            spans.any(|span| graph.dominates(at, span.start)).then_some(Evidence::Inferred)
        }
    }

    /// An address is in a static variable if its constant is, and the rest can't be a pointer.
    fn in_static(&self, address: &Value) -> Option<Located> {
        if address.bases().next().is_some() {
            return None;
        }
        let start = self.program.binary.variables().find(address.constant as u64)?.start;
        let variable =
            self.program.catalog.variable(Storage::Address(start), Some(self.function.unit))?;
        let node = self.program.catalog.type_of(variable)?;
        let claim = Claim {
            start: Value::constant(start as i64),
            subject: Subject::Variable(node.clone(), 0..u64::MAX),
            name: Name::of_variable(variable, 0),
            spans: Vec::new(),
            evidence: Evidence::Declared,
        };
        Located::new(&claim, node, address, claim.evidence)
    }

    /// Each call that returns here, by its instruction.
    fn calls(&self) -> impl Iterator<Item = usize> {
        let is_call = |link: &Link| matches!(link, Link::Call { is_tail: false, .. });
        self.flow.links.iter().filter(move |(_, link)| is_call(link)).map(|&(at, _)| at)
    }
}
