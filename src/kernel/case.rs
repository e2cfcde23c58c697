//! A problem on a chip: all that is known before a configuration is chosen.

use std::sync::Arc;

use super::spec::{Rule, Spec};
use super::{Kernel, KernelError, Problem, Shape};
use crate::device::{Device, Dtype, Family, Memory};
use crate::space::Value;
use crate::text;

type Fact = fn(&Device) -> Value;

/// What manifests and templates can read of the chip.
pub const FACTS: [(&str, Fact); 12] = [
    ("ascend", |d| d.is_ascend().into()),
    ("ascend950", |d| (d.family == Family::Ascend950).into()),
    ("cuda", |d| (!d.is_ascend()).into()),
    ("hopper", |d| matches!(d.family, Family::Cuda(90..)).into()),
    ("cube_cores", |d| size(d.cube_cores.into())),
    ("vector_cores", |d| size(d.vector_cores.into())),
    ("max_programs", |d| size(d.max_programs())),
    ("ub_bytes", |d| size(d.capacity(Memory::Ub))),
    ("l1_bytes", |d| size(d.capacity(Memory::L1))),
    ("l0c_bytes", |d| size(d.capacity(Memory::L0c))),
    ("l2_bytes", |d| size(d.l2_bytes)),
    ("shared_bytes", |d| size(d.capacity(Memory::Shared))),
];

fn size(count: u64) -> Value {
    Value::Int(count.try_into().unwrap_or(i64::MAX))
}

/// A kernel's problem on one chip. Clones share it.
#[derive(Clone, Debug)]
pub struct Case(Arc<Bound>);

#[derive(Debug)]
struct Bound {
    kernel: Kernel,
    device: Device,
    problem: Problem,
    /// Slots that depend on a parameter hold zero.
    scope: Vec<Value>,
}

impl Kernel {
    /// Refuses a problem that breaks the manifest's rules or that the chip's memory cannot hold.
    pub fn on(&self, device: &Device, problem: &Problem) -> Result<Case, KernelError> {
        device.require_compiler()?;
        let bad = |problem_text| KernelError::BadShape {
            shape: self.describe_shape(&problem.shape),
            problem: problem_text,
        };
        let needed =
            Case::bind(self, device, problem.clone(), &[]).and_then(|case| Ok((case.operand_bytes()?, case)));
        match needed {
            Ok((bytes, case)) if bytes <= device.memory_bytes => Ok(case),
            Ok((bytes, _)) => Err(bad(format!(
                "its tensors take {}, and the {} has {}{}",
                if bytes == u64::MAX {
                    "more bytes than 64 bits can count".to_owned()
                } else {
                    text::bytes(bytes)
                },
                device.name,
                text::bytes(device.memory_bytes),
                self.smaller_shape(device, problem),
            ))),
            Err(KernelError::Illegal(reason)) => Err(bad(reason + &self.smaller_shape(device, problem))),
            Err(other) => Err(other),
        }
    }

    /// Whether `device` has the types of this kernel's pointers. Ascend has no FP64.
    pub(crate) fn suits(&self, device: &Device) -> bool {
        let is_passed_as_other = self.spec().tensors.values().any(|tensor| tensor.passed_as.is_some());
        !device.is_ascend() || self.dtypes() != [Dtype::Fp64] || is_passed_as_other
    }

    /// [`Self::on`] for lookups, which can spare neither a copy of the problem nor the words for a refusal.
    pub(crate) fn try_on(&self, device: &Device, problem: Problem) -> Option<Case> {
        device.require_compiler().ok()?;
        let case = Case::bind(self, device, problem, &[]).ok()?;
        (case.operand_bytes().ok()? <= device.memory_bytes).then_some(case)
    }

    /// Halves the longest dimension until the problem fits, for a message.
    fn smaller_shape(&self, device: &Device, problem: &Problem) -> String {
        let mut smaller = problem.clone();
        while let Some(size) = smaller.shape.values_mut().filter(|size| **size > 1).max() {
            // Small dimensions may be exponents, such as a count of qubits.
            *size = if *size > 64 { *size / 2 } else { *size - 1 };
            let bytes = Case::bind(self, device, smaller.clone(), &[]).and_then(|case| case.operand_bytes());
            if bytes.is_ok_and(|bytes| bytes <= device.memory_bytes) {
                return format!("; {} would do", self.describe_shape(&smaller.shape));
            }
        }
        String::new()
    }
}

impl Case {
    /// `facts` replaces facts of the chip, by slot.
    fn bind(
        kernel: &Kernel,
        device: &Device,
        problem: Problem,
        facts: &[(usize, Value)],
    ) -> Result<Self, KernelError> {
        let spec = kernel.spec();
        let mut scope = kernel.problem_scope(&problem)?;
        scope.extend(FACTS.iter().map(|(_, fact)| fact(device)));
        scope.resize(spec.names.len(), Value::Int(0));
        for (slot, value) in facts {
            scope[*slot] = value.clone();
        }
        spec.derive_where(&mut scope, |derived| derived.reads == 0)?;
        spec.enforce(&scope, |rule| rule.reads == 0)?;
        Ok(Self(Arc::new(Bound { kernel: kernel.clone(), device: device.clone(), problem, scope })))
    }

    /// The same kernel and chip at the sizes of `[check.at]`, which are worked out in `scope`.
    pub(super) fn at_check_sizes(&self, scope: &[Value]) -> Result<Self, KernelError> {
        let (kernel, spec) = (self.kernel(), self.kernel().spec());
        let mut shape: Shape = self.problem().shape.clone();
        shape.retain(|name, _| kernel.dims().any(|dim| dim == name));
        let (mut variant, mut facts) = (self.problem().variant.clone(), Vec::new());
        for (slot, expr) in &spec.check_at {
            let (name, value) = (spec.names[*slot].clone(), expr.eval(scope)?);
            if spec.facts.contains(slot) {
                facts.push((*slot, value));
            } else if spec.dims.iter().any(|dim| dim.slot == *slot) {
                shape.insert(name, value.as_int().ok_or_else(|| expr.error("a whole number is needed"))?);
            } else {
                variant.insert(name, value);
            }
        }
        Self::bind(
            kernel,
            self.device(),
            kernel.problem(Some(self.problem().dtype), &shape, &variant)?,
            &facts,
        )
    }

    pub fn kernel(&self) -> &Kernel {
        &self.0.kernel
    }

    pub fn device(&self) -> &Device {
        &self.0.device
    }

    pub fn problem(&self) -> &Problem {
        &self.0.problem
    }

    pub(super) fn scope(&self) -> &[Value] {
        &self.0.scope
    }

    /// The useful floating-point operations of one run.
    pub fn flops(&self) -> Result<f64, KernelError> {
        Ok(self.kernel().spec().flops.number(self.scope())?)
    }

    /// The least traffic to memory of one run.
    pub fn bytes(&self) -> Result<f64, KernelError> {
        Ok(self.kernel().spec().bytes.number(self.scope())?)
    }

    fn operand_bytes(&self) -> Result<u64, KernelError> {
        self.kernel().spec().tensor_bytes(self.scope(), false)
    }
}

impl Spec {
    /// Checks the requirements among the `chosen` rules.
    pub(super) fn enforce(&self, scope: &[Value], chosen: impl Fn(&Rule) -> bool) -> Result<(), KernelError> {
        for rule in self.rules.iter().filter(|rule| rule.required && chosen(rule)) {
            if !rule.test.holds(scope)? {
                let values = rule.test.slots().iter().map(|&slot| (&self.names[slot], &scope[slot]));
                let why = rule.why.as_deref().unwrap_or("a rule of the manifest does not hold");
                let values = crate::space::describe(values);
                return Err(KernelError::Illegal(format!("{why} (`{}`, with {values})", rule.test.text())));
            }
        }
        Ok(())
    }
}
