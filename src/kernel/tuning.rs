//! What can be tuned for a case: pinned values, defaults and the space.

use std::cell::RefCell;

use super::spec::{Choice, ParamSet, applies};
use super::{Case, KernelError};
use crate::device::OptionKind;
use crate::space::{Config, Param, Space, Value};
use crate::suggest;

impl Case {
    /// Checks values that a user pins. A name is a parameter or a compile option: one of `installed_options`,
    /// or of the pinned compiler's where no compiler was asked. A number may lie outside the sweep's domain.
    pub fn pins(&self, wanted: &Config, installed_options: Option<&[String]>) -> Result<Config, KernelError> {
        let known = self.device().compile_options();
        let options: Vec<&str> = match installed_options {
            Some(installed) => installed.iter().map(String::as_str).collect(),
            None => known.iter().map(|option| option.0).collect(),
        };
        let pin = |name: &str, value: &Value| {
            let param = self.kernel().spec().params.iter().find(|param| param.name == name);
            if let Some(when) = param.and_then(|param| param.when.as_ref())
                && !when.holds(self.scope())?
            {
                let wanted =
                    format!("it applies only when `{}`, so not on the {}", when.text(), self.device().name);
                return Err(bad_value(name, value, wanted));
            }
            let kind = known.iter().find(|option| option.0 == name).map(|option| option.1);
            match (param, kind) {
                (None | Some(Choice { option: true, .. }), _) if !options.contains(&name) => {
                    let names = self.kernel().params().chain(self.kernel().variants());
                    let options =
                        options.iter().copied().filter(|option| self.kernel().params().all(|p| p != *option));
                    Err(self.kernel().unknown(
                        "parameter, and its compiler no option,",
                        name,
                        names.chain(options),
                    ))
                }
                (_, Some(OptionKind::Switch)) => like(name, value, &[true.into(), false.into()], true),
                (_, Some(OptionKind::OneOf(words))) => {
                    like(name, value, &words.iter().map(|word| Value::from(*word)).collect::<Vec<_>>(), true)
                }
                (Some(param), _) => like(name, value, &param.values(self.scope())?, false),
                (None, Some(OptionKind::Count)) => like(name, value, &[1.into()], false),
                (None, None) => Ok(value.clone()),
            }
        };
        wanted.iter().map(|(name, value)| Ok((name.clone(), pin(name, value)?))).collect()
    }

    /// Whether a configuration's entry goes to the compiler, and not to the kernel.
    pub(crate) fn is_compile_option(&self, name: &str) -> bool {
        self.kernel().spec().params.iter().all(|param| param.name != name || param.option)
    }

    /// `given`, with a default for each parameter that it lacks.
    pub fn with_defaults(&self, given: &Config) -> Result<Config, KernelError> {
        let (mut scope, mut config) = (self.scope().to_vec(), given.clone());
        self.kernel().spec().set_params(&mut scope, given)?;
        for param in self.active_params()? {
            config.entry(param.name.clone()).or_insert_with(|| scope[param.slot].clone());
        }
        Ok(config)
    }

    /// A configuration from another shape, variant or edition of the kernel, less the parameters that do not
    /// apply here and with defaults for those that it lacks. None if it needs no change.
    pub(crate) fn adapt(
        &self,
        config: &Config,
        is_from_other_source: bool,
    ) -> Result<Option<Config>, KernelError> {
        let mut suits = !is_from_other_source;
        let spec = self.kernel().spec();
        let given: ParamSet = spec.params_of(config).map(|(bit, _)| 1 << bit).sum();
        for (bit, param) in spec.params.iter().enumerate().filter(|(_, param)| param.when.is_some()) {
            suits &= applies(&param.when, self.scope())? == (given >> bit & 1 == 1);
        }
        if suits {
            return Ok(None);
        }
        let valid = config
            .iter()
            .filter_map(|(name, value)| self.pins(&[(name.clone(), value.clone())].into(), None).ok());
        Ok(Some(self.with_defaults(&valid.flatten().collect())?).filter(|adapted| adapted != config))
    }

    fn active_params(&self) -> Result<Vec<&Choice>, KernelError> {
        let params = self.kernel().spec().params.iter();
        params.filter_map(|p| applies(&p.when, self.scope()).map(|on| on.then_some(p)).transpose()).collect()
    }

    /// The legal and preferred configurations. Each pin is a parameter of one value, and lifts the preferences
    /// that it takes part in. Options that `installed_options` lacks are left out.
    pub fn space(&self, pins: &Config, installed_options: Option<&[String]>) -> Result<Space, KernelError> {
        let spec = self.kernel().spec();
        let mut scope = self.scope().to_vec();
        spec.set_params(&mut scope, pins)?;
        let is_usable =
            |p: &&Choice| !p.option || installed_options.is_none_or(|names| names.contains(&p.name));
        let free =
            self.active_params()?.into_iter().filter(is_usable).filter(|p| !pins.contains_key(&p.name));
        let (mut params, mut slots) = (Vec::new(), Vec::new());
        for param in free {
            params.push(Param::new(&param.name, param.values(&scope)?, &scope[param.slot]));
            slots.push(param.slot);
        }
        let domains: Vec<Vec<Value>> = params.iter().map(|param| param.values.clone()).collect();
        params.extend(pins.iter().map(|(name, value)| Param::new(name, vec![value.clone()], value)));

        let is_pinned = |(_, param): &(usize, &Choice)| pins.contains_key(&param.name);
        let pinned: ParamSet =
            spec.params.iter().enumerate().filter(is_pinned).map(|(bit, _)| 1 << bit).sum();
        let case = self.clone();
        Ok(Space::new(params).without_hangs().such_that(move |point| {
            thread_local! {
                // A search asks about millions of points; this spares each an allocation.
                static SCOPE: RefCell<Vec<Value>> = const { RefCell::new(Vec::new()) };
            }
            SCOPE.with_borrow_mut(|at| {
                at.clone_from(&scope);
                for ((slot, domain), &index) in slots.iter().zip(&domains).zip(point) {
                    at[*slot] = domain[index as usize].clone();
                }
                let spec = case.kernel().spec();
                let mut rules = spec.rules.iter().filter(|rule| rule.required || rule.reads & pinned == 0);
                spec.derive(at).is_ok()
                    && rules.all(|rule| rule.test.holds(at).unwrap_or(false))
                    && case.grids(at).is_ok()
            })
        }))
    }
}

fn bad_value(name: &str, value: &Value, wanted: String) -> KernelError {
    KernelError::BadValue { name: name.to_owned(), value: value.to_string(), wanted }
}

/// `value` in the type of `domain`. Words must be listed there; numbers too if `listed_only`.
pub fn like(name: &str, value: &Value, domain: &[Value], listed_only: bool) -> Result<Value, KernelError> {
    let same = |known: &&Value| match (known.as_str(), value.as_str()) {
        (Some(known), Some(word)) => known.eq_ignore_ascii_case(word),
        _ => *known == value || known.as_f64().is_some_and(|x| Some(x) == value.as_f64()),
    };
    if let Some(known) = domain.iter().find(same) {
        return Ok(known.clone());
    }
    let least = domain.iter().filter_map(Value::as_int).min().unwrap_or(0).min(1);
    match (&domain[0], value) {
        (Value::Int(_), Value::Int(n)) if !listed_only && *n >= least => Ok(value.clone()),
        (Value::Int(example), _) if !listed_only => Err(bad_value(
            name,
            value,
            format!("a whole number of at least {least} is needed, such as {example}"),
        )),
        (Value::Float(_), Value::Int(n)) if !listed_only => Ok(Value::Float(*n as f64)),
        (Value::Float(_), Value::Float(_)) if !listed_only => Ok(value.clone()),
        _ => {
            let words: Vec<String> = domain.iter().map(Value::to_string).collect();
            Err(bad_value(name, value, suggest::hint(&value.to_string(), words.iter().map(String::as_str))))
        }
    }
}

/// The values that each variant can take, given the case's choice of those before it. For the benches.
pub fn variant_domains(case: &Case) -> Vec<(String, Vec<Value>)> {
    let variants = case.kernel().spec().variants.iter();
    variants.filter_map(|variant| Some((variant.name.clone(), variant.values(case.scope()).ok()?))).collect()
}
