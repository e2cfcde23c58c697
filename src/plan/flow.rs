//! Which buffers a value may stand for, and which data the addresses depend on.

use std::collections::BTreeSet;

use super::{Function, Kind, Op, Pc, Plan, Slot};

/// Stands for any buffer that the plan did not place: a tensor, or the workspace.
pub(super) const GLOBAL: Pc = Pc::MAX;

impl Op {
    /// From each value to one that it is computed from, or is a view of.
    fn flows(&self) -> Vec<(Slot, Slot)> {
        match self {
            Self::Subview { to, from, .. }
            | Self::Reinterpret { to, from, .. }
            | Self::Collapse { to, from, .. }
            | Self::Expand { to, from, .. }
            | Self::View { to, from, .. }
            | Self::Bitcast { to, from, .. } => vec![(*to, *from)],
            Self::Metadata { to, from } => to.iter().take(1).map(|to| (*to, *from)).collect(),
            Self::Select { to, condition, choices } => {
                choices.iter().chain([condition]).map(|from| (*to, *from)).collect()
            }
            Self::Scalar { to, operands, .. } => operands.map(|from| (*to, from)).into(),
            Self::Affine { to, operands, .. } => operands.iter().map(|from| (*to, *from)).collect(),
            Self::Move(pairs) => pairs.to_vec(),
            _ => Vec::new(),
        }
    }

    /// The scalars that decide where it goes, or what it touches.
    fn steering(&self) -> Vec<Slot> {
        match self {
            Self::For { bounds, .. } => bounds.to_vec(),
            Self::Branch { condition: slot, .. } | Self::View { shift: slot, .. } => vec![*slot],
            Self::SetFlag { id, .. }
            | Self::WaitFlag { id, .. }
            | Self::Signal { id, .. }
            | Self::Await { id } => vec![*id],
            Self::Subview { window, .. } => window.as_flattened().to_vec(),
            Self::Reinterpret { offset, axes, .. } => [axes.as_flattened(), &[*offset]].concat(),
            Self::Load { indices, .. } | Self::Store { indices, .. } => indices.to_vec(),
            Self::Call { routine, operands } if matches!(routine.kind, Kind::Product { .. }) => {
                operands.to_vec()
            }
            _ => Vec::new(),
        }
    }
}

impl Plan {
    /// For each slot, the operations that placed the buffers that it may be a view of. It is empty for a scalar.
    pub(super) fn buffers_of(&self, function: &Function) -> Vec<BTreeSet<Pc>> {
        let mut buffers = vec![BTreeSet::new(); function.slots as usize];
        for (slot, _) in
            function.parameters.iter().filter(|(_, kind)| !matches!(kind, super::Parameter::Scalar(_)))
        {
            buffers[*slot as usize].insert(GLOBAL);
        }
        // Twice, for what loops carry.
        for pc in (function.start..function.end).chain(function.start..function.end) {
            if let Op::Buffer { to, .. } = &self.ops[pc] {
                buffers[*to as usize].insert(pc);
            }
            for (to, from) in self.ops[pc].flows() {
                let passed = buffers[from as usize].clone();
                buffers[to as usize].extend(passed);
            }
        }
        buffers
    }

    /// For each operation, whether it reads or writes data that an address, a branch or a loop depends on.
    pub fn steering_accesses(&self) -> Vec<bool> {
        let mut steers = vec![false; self.ops.len()];
        for function in &self.functions {
            let (buffers_of, body) = (self.buffers_of(function), function.start..function.end);
            let mut scalars: BTreeSet<Slot> = self.ops[body.clone()].iter().flat_map(Op::steering).collect();
            let (mut buffers, mut size) = (BTreeSet::new(), usize::MAX);
            while std::mem::replace(&mut size, scalars.len() + buffers.len()) != size {
                for pc in body.clone().rev() {
                    let is_wanted = |slot: &Slot| {
                        buffers_of[*slot as usize].iter().any(|at| *at != GLOBAL && buffers.contains(at))
                    };
                    let read: &[Slot] = match &self.ops[pc] {
                        Op::Load { to, from, .. } if scalars.contains(to) => std::slice::from_ref(from),
                        Op::Store { value, into, .. } if is_wanted(into) => std::slice::from_ref(value),
                        Op::Call { routine, operands } => {
                            let views =
                                operands.iter().filter(|slot| !buffers_of[**slot as usize].is_empty());
                            let (sources, targets) = routine.roles();
                            if views.skip(sources).take(targets).any(is_wanted) { operands } else { &[] }
                        }
                        op => {
                            let wanted: Vec<_> =
                                op.flows().into_iter().filter(|(to, _)| scalars.contains(to)).collect();
                            scalars.extend(wanted.into_iter().map(|(_, from)| from));
                            continue;
                        }
                    };
                    steers[pc] |= !read.is_empty();
                    scalars.extend(read);
                    buffers.extend(read.iter().flat_map(|slot| &buffers_of[*slot as usize]).copied());
                }
            }
        }
        steers
    }
}
