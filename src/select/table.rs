//! Lookup by sizes alone, with every answer remembered.

use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::pool::{Subject, trimmed};
use super::rank::Ranker;
use super::{Choice, SelectError};
use crate::db::Snapshot;
use crate::kernel::{KernelError, Shape};

/// A server may see new shapes for ever. Past this many, which take some 50 MB, it starts afresh.
const MAX_REMEMBERED: usize = 1 << 18;
/// Kernels with more dimensions pay for an allocation in each lookup.
const DIMS_ON_THE_STACK: usize = 12;

/// The configurations of one kernel, chip, data type and variant. Clones share it, across threads too.
#[derive(Clone)]
pub struct Table(Arc<Shared>);

struct Shared {
    ranker: Ranker,
    /// Keys of up to three sizes are inline, which spares a lookup a cache miss.
    answers: RwLock<FxHashMap<SmallVec<[i64; 3]>, Arc<Choice>>>,
}

impl Table {
    pub(super) fn new(own: &Arc<Snapshot>, subject: Subject) -> Result<Self, SelectError> {
        Ok(Self(Arc::new(Shared { ranker: Ranker::new(own, subject)?, answers: RwLock::default() })))
    }

    pub(super) fn subject(&self) -> &Subject {
        self.0.ranker.subject()
    }

    /// `sizes` follow [`Kernel::dims`](crate::Kernel::dims), as in `[m, n, k]`. Optional dimensions may come
    /// after them, with 0 for one at its default.
    pub fn best(&self, sizes: &[i64]) -> Result<Arc<Choice>, SelectError> {
        self.refuse_extra(sizes)?;
        let known =
            self.0.answers.read().unwrap_or_else(PoisonError::into_inner).get(trimmed(sizes)).cloned();
        if let Some(choice) = known {
            return Ok(choice);
        }
        let choice = Arc::new(self.0.ranker.choose(sizes)?);
        let mut answers = self.0.answers.write().unwrap_or_else(PoisonError::into_inner);
        if answers.len() >= MAX_REMEMBERED {
            answers.clear();
        }
        answers.insert(trimmed(sizes).into(), Arc::clone(&choice));
        Ok(choice)
    }

    /// The nearest record's winner that is legal for `sizes` and fits, with no time and no contest under the cost
    /// model. It is many times quicker than [`Self::best`] is for a new shape, chooses less well, and
    /// remembers nothing.
    pub fn nearest(&self, sizes: &[i64]) -> Result<Choice, SelectError> {
        self.refuse_extra(sizes)?;
        self.0.ranker.nearest(sizes)
    }

    fn refuse_extra(&self, sizes: &[i64]) -> Result<(), KernelError> {
        if sizes.len() > self.subject().dims.len() {
            let problem = format!("too many sizes; the dimensions are {}", self.subject().dims.join(", "));
            return Err(KernelError::BadShape { shape: format!("{sizes:?}"), problem });
        }
        Ok(())
    }

    pub(super) fn best_for(&self, shape: &Shape) -> Result<Arc<Choice>, SelectError> {
        let subject = self.subject();
        let mut sizes = SmallVec::<[i64; DIMS_ON_THE_STACK]>::from_elem(0, subject.dims.len());
        for (name, size) in shape {
            match subject.dims.iter().position(|dim| dim == name) {
                Some(place) if *size != 0 => sizes[place] = *size,
                // The manifest has the words for what is wrong.
                _ => drop(subject.kernel.problem(Some(subject.dtype), shape, &subject.variant)?),
            }
        }
        self.best(&sizes)
    }
}
