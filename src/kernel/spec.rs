//! A manifest with its names resolved and its expressions parsed.
//!
//! A scope has one slot a name, in this order: data type, variants, dimensions, chip facts, parameters, derived.

use std::ops::Range;

use indexmap::IndexMap;

use super::case::FACTS;
use super::folder::{Folder, MANIFEST};
use super::manifest::{self, Descriptor, Manifest, Scalar, Stage, Tensor, Written};
use super::{KernelError, order};
use crate::device::Dtype;
use crate::space::Value;
use crate::space::expr::Expr;
use crate::suggest;

const MAX_DERIVED_ITEMS: usize = 1 << 20;
/// Names are looked up one by one.
const MAX_NAMES: usize = 2000;

/// A set of parameters, one bit each.
pub type ParamSet = u64;

pub struct Choice {
    pub name: String,
    pub slot: usize,
    pub values: Expr,
    pub default: Option<Expr>,
    pub when: Option<Expr>,
    pub option: bool,
}

pub struct Dim {
    pub name: String,
    pub slot: usize,
    /// None for a dimension that every shape must give.
    pub default: Option<Expr>,
}

pub struct Rule {
    pub test: Expr,
    /// A requirement makes a configuration illegal; a preference only keeps it out of sweeps.
    pub required: bool,
    pub why: Option<String>,
    pub reads: ParamSet,
}

pub struct Derived {
    pub slot: usize,
    pub value: Expr,
    pub reads: ParamSet,
}

pub struct Spec {
    pub name: String,
    pub summary: String,
    pub dtypes: Vec<Dtype>,
    pub shapes: Vec<String>,
    pub names: Vec<String>,
    pub variants: Vec<Choice>,
    pub dims: Vec<Dim>,
    pub facts: Range<usize>,
    pub params: Vec<Choice>,
    pub derived: Vec<Derived>,
    pub rules: Vec<Rule>,
    pub tensors: IndexMap<String, Tensor<Expr>>,
    pub descriptors: IndexMap<String, Descriptor<Expr>>,
    pub scalars: IndexMap<String, Scalar<Expr>>,
    pub stages: Vec<Stage<Expr>>,
    pub flops: Expr,
    pub bytes: Expr,
    pub work: Option<Expr>,
    pub tolerance: Expr,
    /// Slots that take other values for the numerical check.
    pub check_at: Vec<(usize, Expr)>,
    pub portable_reference: bool,
    pub against: manifest::Against,
}

type Built<T> = Result<T, String>;

impl Spec {
    pub fn read(folder: &Folder) -> Result<Self, KernelError> {
        let manifest = Manifest::parse(folder.require(MANIFEST)?, folder.extended_manifest());
        manifest.and_then(Self::build).map_err(|e| folder.broken(MANIFEST, e))
    }

    fn build(m: Manifest) -> Built<Self> {
        check_outline(&m)?;
        let mut scope = Names::default();
        scope.declare_all(["dtype", "itemsize"])?;
        let variants =
            m.variants.iter().map(|(name, v)| scope.choice("variants", name, v)).collect::<Built<_>>()?;
        let required = m.dims.iter().map(|name| (name, None));
        let optional = m.optional_dims.iter().map(|(name, default)| (name, Some(default)));
        let dims =
            required.chain(optional).map(|(name, default)| scope.dim(name, default)).collect::<Built<_>>()?;
        let facts = scope.declare_all(FACTS.iter().map(|fact| fact.0))?;

        // Domains may use derived values and derived values may use parameters, so both are declared first.
        let param_slots = scope.declare_all(m.params.keys().map(String::as_str))?;
        param_slots.clone().enumerate().for_each(|(bit, slot)| scope.reads[slot] = 1 << bit);
        let derived = order::by_need(&m.derived)?.into_iter();
        let derived = derived.map(|(name, value)| scope.derived(name, value)).collect::<Built<_>>()?;
        let params = m.params.iter().zip(param_slots.clone());
        let params = params
            .map(|((name, p), slot)| scope.param(name, p, param_slots.start..slot))
            .collect::<Built<_>>()?;

        let spec = Self {
            rules: m.rules.iter().map(|rule| scope.rule(rule)).collect::<Built<_>>()?,
            tensors: try_map(&m.tensors, |name, tensor| scope.tensor(name, tensor))?,
            descriptors: try_map(&m.descriptors, |name, d| scope.descriptor(name, d, &m))?,
            scalars: try_map(&m.scalars, |name, scalar| {
                let key = format!("scalars.{name}");
                Ok(Scalar {
                    sample: scope.expr(&key, &scalar.sample)?,
                    when: scope.optional(&key, &scalar.when)?,
                })
            })?,
            stages: m.stages.iter().map(|stage| scope.stage(stage)).collect::<Built<_>>()?,
            flops: scope.fixed("flops", &m.flops)?,
            bytes: scope.fixed("bytes", &m.bytes)?,
            work: scope.optional("work", &m.work)?,
            tolerance: scope.expr("check.tolerance", &m.check.tolerance)?,
            check_at: m
                .check
                .at
                .iter()
                .map(|(name, at)| scope.check_at(name, at, facts.end))
                .collect::<Built<_>>()?,
            portable_reference: m.check.portable,
            against: m.check.against,
            names: scope.names.clone(),
            name: m.name,
            summary: m.summary,
            dtypes: m.dtypes,
            shapes: m.shapes,
            variants,
            dims,
            facts,
            params,
            derived,
        };
        // Arguments are bound by name, so these share the scope's namespace.
        let arguments = spec.tensors.keys().chain(spec.descriptors.keys()).chain(spec.scalars.keys());
        scope.declare_all(arguments.map(String::as_str))?;
        Ok(spec)
    }

    /// Fills in the derived values that `is_due`.
    pub fn derive_where(
        &self,
        scope: &mut [Value],
        is_due: impl Fn(&Derived) -> bool,
    ) -> Result<(), KernelError> {
        let mut items = 0;
        for derived in self.derived.iter().filter(|derived| is_due(derived)) {
            scope[derived.slot] = derived.value.eval(scope)?;
            if let Value::List(list) = &scope[derived.slot] {
                items += list
                    .iter()
                    .map(|item| if let Value::List(inner) = item { 1 + inner.len() } else { 1 })
                    .sum::<usize>();
                if items > MAX_DERIVED_ITEMS {
                    return Err(derived
                        .value
                        .error(&format!("the derived lists hold more than {MAX_DERIVED_ITEMS} items in all"))
                        .into());
                }
            }
        }
        Ok(())
    }

    pub fn slot(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|known| known == name)
    }
}

fn check_outline(m: &Manifest) -> Built<()> {
    identifier(&m.name)?;
    let lists = [("dtypes", m.dtypes.len()), ("dims", m.dims.len()), ("shapes", m.shapes.len())];
    if let Some((key, _)) = lists.into_iter().find(|(_, length)| *length == 0) {
        return Err(format!("`{key}` must list at least one entry"));
    }
    if m.stages.iter().all(|stage| stage.helper) {
        return Err("`stages` needs a stage that is no helper".to_owned());
    }
    if m.params.len() > ParamSet::BITS as usize {
        return Err(format!("at most {} parameters are supported", ParamSet::BITS));
    }
    Ok(())
}

/// Names go into generated Python as they are.
pub fn identifier(name: &str) -> Built<()> {
    let valid = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && name.starts_with(|c: char| !c.is_ascii_digit());
    if valid { Ok(()) } else { Err(format!("`{name}` is no valid name: use letters, digits and `_`")) }
}

fn try_map<A, B>(map: &IndexMap<String, A>, f: impl Fn(&str, &A) -> Built<B>) -> Built<IndexMap<String, B>> {
    map.iter().map(|(name, value)| Ok((name.clone(), f(name, value)?))).collect()
}

/// The names declared so far, and the parameters that each depends on.
#[derive(Default)]
struct Names {
    names: Vec<String>,
    reads: Vec<ParamSet>,
}

impl Names {
    fn declare(&mut self, name: &str, reads: ParamSet) -> Built<usize> {
        identifier(name)?;
        if self.names.len() >= MAX_NAMES {
            return Err(format!("it has more than the limit of {MAX_NAMES} names"));
        }
        if self.names.iter().any(|known| known == name) {
            return Err(format!("the name `{name}` is taken, by another entry or by a fact of the chip"));
        }
        self.names.push(name.to_owned());
        self.reads.push(reads);
        Ok(self.names.len() - 1)
    }

    fn declare_all<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) -> Built<Range<usize>> {
        let first = self.names.len();
        names.into_iter().try_for_each(|name| self.declare(name, 0).map(drop))?;
        Ok(first..self.names.len())
    }

    fn reads(&self, expr: &Expr) -> ParamSet {
        expr.slots().iter().fold(0, |set, &slot| set | self.reads[slot])
    }

    fn expr(&self, key: &str, written: &Written) -> Built<Expr> {
        fn text(written: &Written) -> String {
            match written {
                Value::List(items) => format!("[{}]", items.iter().map(text).collect::<Vec<_>>().join(", ")),
                other => other.to_string(),
            }
        }
        Expr::parse(&text(written), &self.names).map_err(|error| format!("{key}: {error}"))
    }

    fn optional(&self, key: &str, written: &Option<Written>) -> Built<Option<Expr>> {
        written.as_ref().map(|written| self.expr(key, written)).transpose()
    }

    /// An expression that is known before any parameter is chosen.
    fn fixed(&self, key: &str, written: &Written) -> Built<Expr> {
        let expr = self.expr(key, written)?;
        if self.reads(&expr) == 0 { Ok(expr) } else { Err(format!("{key}: cannot depend on a parameter")) }
    }

    /// A word such as `fp32` stands for itself where `is_word` knows it.
    fn word_or_expr(&self, key: &str, written: &Written, is_word: impl Fn(&str) -> bool) -> Built<Expr> {
        if written.as_str().is_some_and(is_word) {
            Ok(Expr::constant(written.clone()))
        } else {
            self.expr(key, written)
        }
    }

    fn parse_choice(&self, key: &str, name: &str, choice: &manifest::Choice, slot: usize) -> Built<Choice> {
        let (values, listed) = match &choice.values {
            Value::List(items) => (Expr::constant(choice.values.clone()), &items[..]),
            written => (self.fixed(&format!("{key}.values"), written)?, &[][..]),
        };
        let is_listed = |word: &str| listed.contains(&word.into());
        let default =
            choice.default.as_ref().map(|d| self.word_or_expr(&format!("{key}.default"), d, is_listed));
        let when = choice.when.as_ref().map(|when| self.fixed(&format!("{key}.when"), when));
        let (default, when) = (default.transpose()?, when.transpose()?);
        Ok(Choice { name: name.to_owned(), slot, values, default, when, option: choice.option })
    }

    fn choice(&mut self, table: &str, name: &str, choice: &manifest::Choice) -> Built<Choice> {
        if choice.option || choice.when.is_some() {
            return Err(format!("{table}.{name}: only a parameter takes `option` or `when`"));
        }
        let choice = self.parse_choice(&format!("{table}.{name}"), name, choice, self.names.len())?;
        self.declare(name, 0).map(|_| choice)
    }

    /// `earlier` holds the slots of the parameters before this one, and ends at its own.
    fn param(&self, name: &str, choice: &manifest::Choice, earlier: Range<usize>) -> Built<Choice> {
        let param = self.parse_choice(&format!("params.{name}"), name, choice, earlier.end)?;
        let mut used = param.default.iter().flat_map(Expr::slots);
        match used.find(|slot| self.reads[**slot] != 0 && !earlier.contains(slot)) {
            Some(&slot) => Err(format!("params.{name}.default: `{}` has no value yet", self.names[slot])),
            None => Ok(param),
        }
    }

    fn dim(&mut self, name: &str, default: Option<&Written>) -> Built<Dim> {
        let default = self.optional(&format!("optional_dims.{name}"), &default.cloned())?;
        Ok(Dim { name: name.to_owned(), slot: self.declare(name, 0)?, default })
    }

    fn derived(&mut self, name: &str, written: &Written) -> Built<Derived> {
        let value = self.expr(&format!("derived.{name}"), written)?;
        let reads = self.reads(&value);
        Ok(Derived { slot: self.declare(name, reads)?, value, reads })
    }

    fn rule(&self, rule: &manifest::Rule) -> Built<Rule> {
        let ((Some(text), None) | (None, Some(text))) = (&rule.require, &rule.prefer) else {
            return Err("rules: each takes either `require` or `prefer`".to_owned());
        };
        let test = self.expr("rules", &text.as_str().into())?;
        Ok(Rule { reads: self.reads(&test), test, required: rule.require.is_some(), why: rule.why.clone() })
    }

    fn tensor(&self, name: &str, tensor: &Tensor<Written>) -> Built<Tensor<Expr>> {
        let key = format!("tensors.{name}");
        let is_bare = |word: &str| word.chars().all(|c| c.is_ascii_alphabetic());
        let dtype =
            tensor.dtype.as_ref().map(|d| self.word_or_expr(&key, d, |word| word.parse::<Dtype>().is_ok()));
        Ok(Tensor {
            role: self.word_or_expr(&key, &tensor.role, is_bare)?,
            shape: self.expr(&key, &tensor.shape)?,
            strides: self.optional(&key, &tensor.strides)?,
            dtype: dtype.transpose()?,
            passed_as: tensor.passed_as,
            when: self.optional(&key, &tensor.when)?,
        })
    }

    fn descriptor(&self, name: &str, written: &Descriptor<Written>, m: &Manifest) -> Built<Descriptor<Expr>> {
        let (key, tensor) = (format!("descriptors.{name}"), written.tensor.clone());
        if !m.tensors.contains_key(&tensor) {
            let hint = suggest::hint(&tensor, m.tensors.keys().map(String::as_str));
            return Err(format!("{key}: no tensor `{tensor}`: {hint}"));
        }
        Ok(Descriptor {
            tensor,
            block: self.expr(&key, &written.block)?,
            when: self.optional(&key, &written.when)?,
        })
    }

    fn stage(&self, stage: &Stage<Written>) -> Built<Stage<Expr>> {
        let key = format!("stage {}", stage.function);
        let options = |options| try_map(options, |name, value| identifier(name).and(self.expr(&key, value)));
        identifier(&stage.function)?;
        Ok(Stage {
            function: stage.function.clone(),
            grid: self.expr(&key, &stage.grid)?,
            when: self.optional(&key, &stage.when)?,
            helper: stage.helper,
            bind: stage.bind.clone(),
            ascend_options: options(&stage.ascend_options)?,
            cuda_options: options(&stage.cuda_options)?,
        })
    }

    fn check_at(&self, name: &str, written: &Written, settable: usize) -> Built<(usize, Expr)> {
        let names = &self.names[..settable];
        let slot = names.iter().position(|known| known == name).ok_or_else(|| {
            let hint = suggest::hint(name, names.iter().map(String::as_str));
            format!("check.at: `{name}` is no dimension, variant or fact of the chip: {hint}")
        })?;
        Ok((slot, self.expr(&format!("check.at.{name}"), written)?))
    }
}

impl Choice {
    pub fn values(&self, scope: &[Value]) -> Result<Vec<Value>, KernelError> {
        match self.values.eval(scope)? {
            Value::List(values) if !values.is_empty() => Ok(values.to_vec()),
            _ => Err(self.values.error(&format!("{} needs a list of at least one value", self.name)).into()),
        }
    }

    pub fn default(&self, scope: &[Value]) -> Result<Value, KernelError> {
        match &self.default {
            Some(default) => Ok(default.eval(scope)?),
            None => match self.values.eval(scope)? {
                Value::List(values) if !values.is_empty() => Ok(values[0].clone()),
                _ => Ok(self.values(scope)?.swap_remove(0)),
            },
        }
    }
}

/// An entry with no `when` always applies.
pub fn applies(when: &Option<Expr>, scope: &[Value]) -> Result<bool, KernelError> {
    Ok(when.as_ref().map_or(Ok(true), |when| when.holds(scope))?)
}
