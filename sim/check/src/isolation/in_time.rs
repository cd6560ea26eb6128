//! A quick proof for the common case of a history that is strictly serializable, and so keeps
//! every level: one pass of Kahn's topological sort, which needs no edges for real time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::digraph::{Digraph, Shape};
use super::graph::{Graph, Txn, TxnId};

/// Whether each transaction can run after all that it depends on, while it is in flight.
pub(super) fn has_order(graph: &Graph, txns: &[Txn]) -> bool {
    let digraph = Digraph::new(graph.nodes, &graph.edges, Shape::Whole, |_| true);
    // A node waits for its predecessors, and for being offered.
    let mut waiting = vec![1_u32; graph.nodes];
    graph
        .edges
        .iter()
        .for_each(|edge| waiting[edge.to as usize] += 1);
    let mut released = Vec::new();
    let mut offer = |node: TxnId, waiting: &mut [u32]| {
        released.push(node);
        while let Some(node) = released.pop() {
            waiting[node as usize] -= 1;
            if waiting[node as usize] == 0 {
                released.extend(digraph.out_of(node).iter().map(|link| link.to));
            }
        }
    };
    (txns.len()..graph.nodes).for_each(|junction| offer(junction as TxnId, &mut waiting));

    let mut delayed = BinaryHeap::<Reverse<(u64, TxnId)>>::new();
    for (txn, id) in txns.iter().zip(0..) {
        while let Some(&Reverse((deadline, earlier))) = delayed.peek()
            && deadline < txn.invoked
        {
            if waiting[earlier as usize] > 0 {
                return false;
            }
            delayed.pop();
        }
        offer(id, &mut waiting);
        if waiting[id as usize] > 0 {
            delayed.push(Reverse((txn.deadline, id)));
        }
    }
    waiting.iter().all(|&count| count == 0)
}
