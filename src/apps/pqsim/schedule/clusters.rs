//! A circuit as clusters of gates in dependency order, and a cut through it.

use crate::apps::pqsim::circuit::{Circuit, Gate, MAX_QUBITS, members};

/// Gates that are always worth keeping together: one on several qubits, with the gates beside it that need no others.
#[derive(Debug)]
pub(super) struct Cluster {
    pub qubits: u64,
    /// Positions in the circuit, in order of application.
    pub gates: Vec<u32>,
}

#[derive(Debug)]
pub(super) struct Clusters {
    pub all: Vec<Cluster>,
    /// For each qubit, its clusters in order, as (position in `all`, qubits).
    lines: Vec<Vec<(u32, u64)>>,
}

/// How many clusters have been applied on each qubit's line.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Cut([u32; MAX_QUBITS]);

impl Cut {
    pub const START: Self = Self([0; MAX_QUBITS]);
}

impl Clusters {
    /// One cluster for each gate.
    pub fn single(circuit: &Circuit) -> Self {
        let alone = |(gate, at): (&Gate, u32)| Cluster { qubits: gate.mask(), gates: vec![at] };
        Self::lined(circuit, circuit.gates.iter().zip(0..).map(alone).collect())
    }

    pub fn merged(circuit: &Circuit) -> Self {
        let mut all: Vec<Cluster> = Vec::new();
        let mut latest: Vec<Option<usize>> = vec![None; circuit.qubits];
        // A qubit's first gates wait for its first wider gate, so that it stays |0⟩ for as long as it can.
        let mut waiting: Vec<Vec<u32>> = vec![Vec::new(); circuit.qubits];
        for (gate, at) in circuit.gates.iter().zip(0..) {
            let qubits = || gate.qubits().iter().map(|&qubit| usize::from(qubit));
            let first = usize::from(gate.qubits()[0]);
            match latest[first] {
                Some(cluster) if qubits().all(|qubit| latest[qubit] == Some(cluster)) => {
                    all[cluster].gates.push(at)
                }
                None if qubits().len() == 1 => waiting[first].push(at),
                _ => {
                    let gates =
                        qubits().flat_map(|qubit| std::mem::take(&mut waiting[qubit])).chain([at]).collect();
                    qubits().for_each(|qubit| latest[qubit] = Some(all.len()));
                    all.push(Cluster { qubits: gate.mask(), gates });
                }
            }
        }
        let lonely = waiting.into_iter().enumerate().filter(|(_, gates)| !gates.is_empty());
        all.extend(lonely.map(|(qubit, gates)| Cluster { qubits: 1 << qubit, gates }));
        Self::lined(circuit, all)
    }

    fn lined(circuit: &Circuit, all: Vec<Cluster>) -> Self {
        let mut lines = vec![Vec::new(); circuit.qubits];
        for (cluster, at) in all.iter().zip(0..) {
            members(cluster.qubits).for_each(|qubit| lines[usize::from(qubit)].push((at, cluster.qubits)));
        }
        Self { all, lines }
    }

    /// The next cluster on a qubit, with its qubits. It may still wait for others.
    pub fn next(&self, cut: &Cut, qubit: u8) -> Option<(u32, u64)> {
        self.lines[usize::from(qubit)].get(cut.0[usize::from(qubit)] as usize).copied()
    }

    fn waits_for_none(&self, cut: &Cut, (at, qubits): (u32, u64)) -> bool {
        members(qubits).all(|qubit| self.next(cut, qubit).is_some_and(|(next, _)| next == at))
    }

    /// The qubits of each cluster that could be applied now.
    pub fn ready<'a>(&'a self, cut: &'a Cut) -> impl Iterator<Item = u64> + 'a {
        (0..self.lines.len() as u8).filter_map(|qubit| {
            let next = self.next(cut, qubit)?;
            (next.1.trailing_zeros() == u32::from(qubit) && self.waits_for_none(cut, next)).then_some(next.1)
        })
    }

    /// Moves the cut past every cluster that can be applied with only the qubits `within`, telling `applied` of each.
    pub fn advance(&self, cut: &mut Cut, within: u64, mut applied: impl FnMut(u32, u64)) {
        let mut unsettled = within;
        while let Some(qubit) = members(unsettled).next() {
            match self.next(cut, qubit) {
                Some((at, qubits)) if qubits & !within == 0 && self.waits_for_none(cut, (at, qubits)) => {
                    members(qubits).for_each(|qubit| cut.0[usize::from(qubit)] += 1);
                    unsettled |= qubits;
                    applied(at, qubits);
                }
                _ => unsettled &= !(1 << qubit),
            }
        }
    }
}
