//! Flows from nodes with a surplus to nodes with a shortfall: Dinic's blocking flows, inside the primal-dual method
//! where edges have costs. Nothing recurses, since a path may pass through every member of a group.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub const UNLIMITED: u32 = u32::MAX;
const UNREACHED: u32 = u32::MAX;

#[derive(Default)]
pub struct Network {
    surpluses: Vec<i64>,
    edges: Vec<Edge>,
}

struct Edge {
    from: u32,
    to: u32,
    capacity: u32,
    cost: i32,
}

impl Network {
    /// Adds a node, which is short if `surplus` is negative. Nodes and edges are each numbered from zero.
    pub fn node(&mut self, surplus: i64) -> u32 {
        self.surpluses.push(surplus);
        self.surpluses.len() as u32 - 1
    }

    pub fn edge(&mut self, from: u32, to: u32, capacity: u32, cost: u8) -> usize {
        self.edges.push(Edge { from, to, capacity, cost: cost.into() });
        self.edges.len() - 1
    }

    /// The network before anything has moved.
    pub fn into_residual(self) -> Residual {
        Residual::new(self).0
    }

    /// Each edge's flow when all surplus is moved at the least cost. That must be possible.
    pub fn cheapest_flows(self) -> Vec<u32> {
        let (mut residual, back_arcs) = Residual::new(self);
        residual.saturate();
        while residual.surpluses.iter().any(|&surplus| surplus > 0) {
            residual.reprice();
            assert!(residual.saturate(), "a surplus has nowhere to go");
        }
        back_arcs.into_iter().map(|arc| residual.arcs[arc as usize].room).collect()
    }
}

/// One direction of an edge.
#[derive(Clone, Copy, Default)]
struct Arc {
    to: u32,
    opposite: u32,
    room: u32,
    cost: i32,
}

pub struct Residual {
    surpluses: Vec<i64>,
    /// Where each node's arcs begin in `arcs`, and where the last node's end.
    starts: Vec<usize>,
    arcs: Vec<Arc>,
    /// With these, no arc that has room costs less than nothing, so any flow along free arcs is a cheapest one.
    prices: Vec<i32>,
    /// How many free arcs lie between each node and the nearest surplus.
    depths: Vec<u32>,
}

impl Residual {
    /// Also returns each edge's backward arc, whose room is the edge's flow.
    fn new(Network { surpluses, edges }: Network) -> (Self, Vec<u32>) {
        let nodes = surpluses.len();
        let mut starts = vec![0; nodes + 1];
        for edge in &edges {
            starts[edge.from as usize + 1] += 1;
            starts[edge.to as usize + 1] += 1;
        }
        (0..nodes).for_each(|node| starts[node + 1] += starts[node]);
        let mut ends = starts.clone();
        let mut place = |node: u32| {
            ends[node as usize] += 1;
            ends[node as usize] as u32 - 1
        };
        let mut arcs = vec![Arc::default(); 2 * edges.len()];
        let back_arcs = edges.iter().map(|&Edge { from, to, capacity, cost }| {
            let (forward, back) = (place(from), place(to));
            arcs[forward as usize] = Arc { to, opposite: back, room: capacity, cost };
            arcs[back as usize] = Arc { to: from, opposite: forward, room: 0, cost: -cost };
            back
        });
        let back_arcs = back_arcs.collect();
        (Self { surpluses, starts, arcs, prices: vec![0; nodes], depths: vec![UNREACHED; nodes] }, back_arcs)
    }

    /// Moves all it can along edges that cost nothing, and says which nodes the remaining surplus can reach.
    pub fn overloaded(&mut self) -> Vec<bool> {
        self.saturate();
        self.depths.iter().map(|&depth| depth != UNREACHED).collect()
    }

    pub fn add_shortfall(&mut self, node: usize, amount: usize) {
        self.surpluses[node] -= amount as i64;
    }

    fn sources(&self) -> Vec<usize> {
        (0..self.surpluses.len()).filter(|&node| self.surpluses[node] > 0).collect()
    }

    fn priced_cost(&self, from: usize, arc: &Arc) -> i32 {
        arc.cost + self.prices[from] - self.prices[arc.to as usize]
    }

    fn is_free(&self, from: usize, arc: &Arc) -> bool {
        arc.room > 0 && self.priced_cost(from, arc) == 0
    }

    /// Raises each price by the node's distance from a surplus, which makes every cheapest path free.
    fn reprice(&mut self) {
        let mut distances = vec![i32::MAX; self.prices.len()];
        let mut nearest: BinaryHeap<_> = self.sources().into_iter().map(|node| Reverse((0, node))).collect();
        nearest.iter().for_each(|&Reverse((_, node))| distances[node] = 0);
        // Most arcs are free, and their ends need no place in the heap.
        let mut as_near = Vec::new();
        let mut farthest = 0;
        while let Some(Reverse((distance, node))) = as_near.pop().or_else(|| nearest.pop()) {
            if distance > distances[node] {
                continue;
            }
            farthest = distance;
            for arc in self.arcs[self.starts[node]..self.starts[node + 1]].iter().filter(|arc| arc.room > 0) {
                let (to, further) = (arc.to as usize, distance + self.priced_cost(node, arc));
                if further < distances[to] {
                    distances[to] = further;
                    if further == distance {
                        as_near.push(Reverse((further, to)))
                    } else {
                        nearest.push(Reverse((further, to)))
                    }
                }
            }
        }
        self.prices.iter_mut().zip(distances).for_each(|(price, distance)| *price += distance.min(farthest));
    }

    /// Moves surplus along free arcs until none reaches a shortfall. Says whether any moved.
    fn saturate(&mut self) -> bool {
        let mut moved = false;
        loop {
            let sources = self.sources();
            if !self.measure_depths(&sources) {
                return moved;
            }
            let mut next_arcs = self.starts.clone();
            sources.into_iter().for_each(|source| self.drain(source, &mut next_arcs));
            moved = true;
        }
    }

    /// Says whether a shortfall was reached.
    fn measure_depths(&mut self, sources: &[usize]) -> bool {
        self.depths.fill(UNREACHED);
        sources.iter().for_each(|&source| self.depths[source] = 0);
        let (mut queue, mut visited) = (sources.to_vec(), 0);
        while let Some(&node) = queue.get(visited) {
            visited += 1;
            for arc in &self.arcs[self.starts[node]..self.starts[node + 1]] {
                if self.is_free(node, arc) && self.depths[arc.to as usize] == UNREACHED {
                    self.depths[arc.to as usize] = self.depths[node] + 1;
                    queue.push(arc.to as usize);
                }
            }
        }
        queue.into_iter().any(|node| self.surpluses[node] < 0)
    }

    /// Sends the surplus of `source` down paths of growing depth. `next_arcs` skips the arcs that led nowhere.
    fn drain(&mut self, source: usize, next_arcs: &mut [usize]) {
        let mut path: Vec<usize> = Vec::new();
        while self.surpluses[source] > 0 {
            let node = path.last().map_or(source, |&arc| self.arcs[arc].to as usize);
            if self.surpluses[node] < 0 {
                let wanted = self.surpluses[source].min(-self.surpluses[node]);
                let amount = path.iter().fold(wanted, |amount, &arc| amount.min(self.arcs[arc].room.into()));
                self.surpluses[source] -= amount;
                self.surpluses[node] += amount;
                for arc in path.drain(..) {
                    let opposite = self.arcs[arc].opposite as usize;
                    self.arcs[arc].room -= amount as u32;
                    self.arcs[opposite].room += amount as u32;
                }
                continue;
            }
            let leads_on = |arc: &Arc| self.is_free(node, arc) && self.depths[arc.to as usize] == self.depths[node] + 1;
            if let Some(arc) = (next_arcs[node]..self.starts[node + 1]).find(|&arc| leads_on(&self.arcs[arc])) {
                next_arcs[node] = arc;
                path.push(arc);
            } else {
                self.depths[node] = UNREACHED;
                if path.pop().is_none() {
                    return;
                }
            }
        }
    }
}
