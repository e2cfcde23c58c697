//! A lookup's answer, and how it was reached.

use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::json;

use super::Refusal;
use super::pool::Subject;
use crate::db::{Evidence, Objective, Record};
use crate::kernel::Kernel;
use crate::space::{Config, describe};

/// Where a configuration comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Match {
    /// The winner of a sweep of this very problem on this very part.
    Exact,
    /// A winner or runner-up of another shape, or of a sibling part.
    Nearest,
    /// The cost model's own choice: no record serves, or it finds a change to the best of them much faster.
    Model,
}

/// What has changed since a record was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Staleness {
    /// The kernel's folder was edited.
    pub template: bool,
    /// The compiler is not the one named to [`Selector::for_compiler`](super::Selector::for_compiler).
    pub compiler: bool,
}

impl Staleness {
    pub fn any(self) -> bool {
        self.template || self.compiler
    }
}

/// A configuration that is legal for the shape and chip asked. It serialises as a record, with `match`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Choice {
    pub config: Arc<Config>,
    /// Worked out for this shape.
    pub grid: Vec<u64>,
    pub matched: Match,
    /// This shape's time: its record's for an exact match, else the cost model's. Never a neighbour's.
    pub time_us: Option<f64>,
    pub evidence: Evidence,
    /// The record that it was taken from, or that the cost model started from.
    pub record: Option<Arc<Record>>,
    /// The record is one of those built into ascend-tune.
    pub shipped: bool,
    pub stale: Staleness,
    /// The compiler in use accepted this configuration of this template, for this variant and chip family, at
    /// this shape or at one whose tiles take as much memory.
    pub verified: bool,
    /// Earlier choices that the compiler refused, each with its reason.
    pub(super) refused: Vec<String>,
    pub(super) subject: Arc<Subject>,
    pub(super) sizes: Box<[i64]>,
}

impl Choice {
    pub fn kernel(&self) -> &Kernel {
        &self.subject.kernel
    }

    /// The same, once the compiler has accepted it for this very problem in place of the `refused`.
    pub(crate) fn accepted(&self, refused: &[Refusal]) -> Self {
        let said = |refusal: &Refusal| format!("{}: {}", describe(refusal.instance.config()), refusal.reason);
        Self { verified: true, refused: refused.iter().map(said).collect(), ..self.clone() }
    }

    pub(crate) fn refusals(&self) -> impl Iterator<Item = String> {
        self.refused.iter().map(|refusal| format!("the compiler refused {refusal}"))
    }

    /// How it was chosen, in a sentence.
    pub fn how(&self) -> String {
        let Some(record) = &self.record else {
            return match self.time_us {
                Some(_) => "no record serves this problem, so the cost model chose".to_owned(),
                None => "no record serves this problem and the kernel has no estimates, so these are its defaults, \
                         or the nearest that are legal"
                    .to_owned(),
            };
        };
        let (key, owner) = (&record.key, if self.shipped { "shipped" } else { "stored" });
        let aim =
            if key.objective == Objective::Time { String::new() } else { format!("{} ", key.objective) };
        if self.matched == Match::Exact {
            return format!("the {} {aim}winner for this shape, from the {owner} records", record.evidence);
        }
        let (change, place) = match self.matched {
            Match::Model => ("the cost model's improvement on ", "configuration"),
            _ if record.runners_up.iter().any(|other| other.config == *self.config) => ("", "runner-up"),
            _ => ("", "winner"),
        };
        let variant = match key.problem.variant == self.subject.variant {
            true => String::new(),
            false => format!(" of another variant ({})", describe(&key.problem.variant)),
        };
        let shape = self.subject.kernel.describe_shape(&key.problem.shape);
        format!(
            "{change}a {} {aim}{place} for {shape}{variant} on the {}, from the {owner} records",
            record.evidence, key.device
        )
    }

    /// Why it may not be what a sweep would find now, one sentence each.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings: Vec<String> = self.refusals().collect();
        if let Some(record) = self.record.as_ref().filter(|record| {
            record.checks.is_empty()
                && *self.config == record.config
                && record.key.has_folder()
                && !record.warnings.is_empty()
        }) {
            warnings.extend(record.warnings.iter().cloned());
        }
        if self.stale.template {
            warnings.push("stale: the kernel's template was edited after the record was made".to_owned());
        }
        if let (true, Some(record), Some(now)) = (self.stale.compiler, &self.record, &self.subject.compiler) {
            warnings.push(format!(
                "stale: the record is from {}, and the compiler is {now}",
                record.key.compiler
            ));
        }
        if let Some(record) = self.record.as_ref().filter(|_| self.matched == Match::Exact) {
            warnings.extend(record.warnings.iter().cloned());
        }
        if !self.verified {
            warnings.push("unverified: the compiler has not seen this configuration for this problem; `best --verify` asks it".to_owned());
        }
        warnings
    }
}

impl Serialize for Choice {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let subject = &self.subject;
        let mut document = match &self.record {
            Some(record) if self.matched == Match::Exact => json!(record),
            record => json!({
                "kernel": subject.kernel.name(),
                "device": subject.device.name,
                "dtype": subject.dtype,
                "shape": subject.shape(&self.sizes),
                "variant": subject.variant,
                "pinned": subject.pins,
                "objective": subject.objective,
                "evidence": self.evidence,
                "from": record.as_ref().map(|record| json!({
                    "device": record.key.device,
                    "shape": record.key.problem.shape,
                    "variant": record.key.problem.variant,
                    "evidence": record.evidence,
                    "compiler": record.key.compiler,
                })),
            }),
        };
        for (name, value) in [
            ("config", json!(self.config)),
            ("grid", json!(self.grid)),
            ("time_us", json!(self.time_us)),
            ("match", json!(self.matched)),
            ("how", json!(self.how())),
            ("shipped", json!(self.shipped)),
            ("stale", json!(self.stale.any())),
            ("verified", json!(self.verified)),
            ("warnings", json!(self.warnings())),
        ] {
            document[name] = value;
        }
        document.serialize(serializer)
    }
}
