//! The tree of calls, pruned to its costliest branches.

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Position;
use crate::names::{Code, Identity};
use crate::profile::Located;
use crate::query::{Groups, frame_name};
use crate::{Key, Measure};

/// More than this many boxes are each too narrow to read.
const CALLS: usize = 1500;

/// A function, as reached through one chain of callers.
#[derive(Clone, Debug)]
pub struct Call {
    /// The call that made it, unless it is the outermost.
    pub caller: Option<Position>,
    /// The function, or `None` for all of the caller's calls that were too cheap to keep.
    pub function: Option<Arc<str>>,
}

#[derive(Default)]
pub struct Flame {
    pub calls: Vec<Call>,
    /// For each recording, the call where each stack ends.
    ends: Vec<FxHashMap<Identity, Position>>,
}

impl Flame {
    /// `stacks` were folded on [`Key::Stack`], from one recording each.
    pub fn new<'g, 'a: 'g>(stacks: impl Iterator<Item = &'g Groups<'a>>, measure: Measure) -> Self {
        let mut tree = Tree::default();
        let ends: Vec<_> = stacks.map(|stacks| tree.add(stacks, measure)).collect();
        if tree.nodes.iter().all(|node| node.caller.is_none()) {
            return Self::default();
        }
        let (calls, positions) = tree.pruned();
        let renumbered = |ends: Vec<(Identity, usize)>| {
            ends.into_iter().map(|(stack, node)| (stack, positions[node])).collect()
        };
        Self { calls, ends: ends.into_iter().map(renumbered).collect() }
    }

    #[inline]
    pub fn end(&self, recording: usize, at: &Located) -> Option<Position> {
        self.ends.get(recording)?.get(&Key::Stack.identity(at)).copied()
    }
}

/// Every call. A node comes after its caller.
#[derive(Default)]
struct Tree {
    nodes: Vec<Node>,
    found: FxHashMap<(Option<usize>, Arc<str>), usize>,
}

struct Node {
    caller: Option<usize>,
    function: Arc<str>,
    depth: usize,
    /// With its callees'.
    amount: u64,
    /// A hash of the chain's names, which breaks ties however the nodes were numbered.
    chain: u64,
}

impl Tree {
    /// Returns the node where each stack ends.
    fn add(&mut self, stacks: &Groups, measure: Measure) -> Vec<(Identity, usize)> {
        let mut names = FxHashMap::default();
        let ends = stacks.located().filter_map(|(at, cost)| {
            let mut end = None;
            for code in at.stack().collect::<Vec<_>>().into_iter().rev() {
                let name = names.entry(code.map(Code::function_identity));
                let node = self.node(end, name.or_insert_with(|| frame_name(code)));
                let amount = &mut self.nodes[node].amount;
                *amount = amount.saturating_add(cost.amount(measure));
                end = Some(node);
            }
            Some((Key::Stack.identity(&at), end?))
        });
        ends.collect()
    }

    fn node(&mut self, caller: Option<usize>, function: &Arc<str>) -> usize {
        *self.found.entry((caller, function.clone())).or_insert_with(|| {
            let above = caller.map(|caller| &self.nodes[caller]);
            let (depth, chain) = above.map_or((0, 0), |above| (above.depth + 1, above.chain));
            let chain = FxBuildHasher.hash_one((chain, function));
            self.nodes.push(Node { caller, function: function.clone(), depth, amount: 0, chain });
            self.nodes.len() - 1
        })
    }

    /// The calls that are kept, and for each node the one that stands for it.
    fn pruned(&self) -> (Vec<Call>, Vec<Position>) {
        // A caller costs at least as much as its callee, so it is kept first.
        let mut ranked: Vec<_> = self.nodes.iter().enumerate().collect();
        ranked.sort_unstable_by_key(|(_, node)| (Reverse(node.amount), node.depth, node.chain));
        let (mut calls, mut positions) = (Vec::<Call>::new(), vec![0; self.nodes.len()]);
        let mut remainders = FxHashMap::default();
        for (rank, (index, node)) in ranked.into_iter().enumerate() {
            let caller = node.caller.map(|caller| positions[caller]);
            let within = caller.filter(|&caller| calls[usize::from(caller)].function.is_none());
            let mut push = |function| {
                calls.push(Call { caller, function });
                calls.len() as Position - 1
            };
            positions[index] = match within {
                Some(remainder) => remainder,
                None if rank < CALLS => push(Some(node.function.clone())),
                None => *remainders.entry(caller).or_insert_with(|| push(None)),
            };
        }
        (calls, positions)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cheap_branches_fold_into_one_remainder_under_their_caller() {
        let mut tree = Tree::default();
        let main = tree.node(None, &"main".into());
        tree.nodes[main].amount = u64::MAX;
        for amount in 0..CALLS as u64 {
            let outer = tree.node(Some(main), &format!("f{amount}").into());
            let inner = tree.node(Some(outer), &"memcpy".into());
            (tree.nodes[outer].amount, tree.nodes[inner].amount) = (amount, amount);
        }
        let (calls, positions) = tree.pruned();
        let call = |node: usize| &calls[usize::from(positions[node])];
        assert_eq!(calls.iter().filter(|call| call.function.is_some()).count(), CALLS);
        assert_eq!((call(1).caller, &call(1).function), (Some(positions[main]), &None));
        assert_eq!(positions[1..5], [positions[1]; 4]);
        assert_eq!(call(2 * CALLS).function.as_deref(), Some("memcpy"));
    }
}
