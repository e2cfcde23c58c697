//! The types of a case's parameters. A template writes its values into Python, so only values of these types reach it.

use std::mem::discriminant;

use super::spec::Choice;
use super::{Case, Instance, KernelError};
use crate::device::OptionKind;
use crate::space::Value;
use crate::suggest;

/// The values that a sweep of one case tries, with the default, for each parameter in the manifest's order.
pub struct Domains<'a> {
    case: &'a Case,
    values: Vec<Vec<Value>>,
}

impl Case {
    pub(crate) fn domains(&self) -> Domains<'_> {
        Domains { case: self, values: self.kernel().spec().params.iter().map(|p| self.domain(p)).collect() }
    }

    /// A parameter that does not apply to this case may have no values here.
    fn domain(&self, choice: &Choice) -> Vec<Value> {
        let mut values = choice.values(self.scope()).unwrap_or_default();
        values.extend(choice.default(self.scope()).ok().filter(|default| !values.contains(default)));
        values
    }

    /// A number may lie outside `domain`. A word must be one that the manifest wrote, perhaps for another shape.
    fn check_type(&self, choice: &Choice, domain: &[Value], value: &Value) -> Result<(), KernelError> {
        let has_type = |value: &Value| domain.iter().any(|known| discriminant(known) == discriminant(value));
        let is_written = |word: &str| {
            let derived = self.kernel().spec().derived.iter().map(|derived| &derived.value);
            let needed = derived.filter(|_| !choice.values.slots().is_empty());
            [&choice.values].into_iter().chain(&choice.default).chain(needed).any(|expr| expr.has_word(word))
        };
        let is_typed = match value {
            Value::Text(word) => domain.contains(value) || (has_type(value) && is_written(word)),
            Value::List(items) => {
                domain.contains(value)
                    || (has_type(value) && items.iter().all(|item| item.as_f64().is_some()))
            }
            Value::Int(_) => domain.is_empty() || has_type(value) || has_type(&Value::Float(0.0)),
            _ => domain.is_empty() || has_type(value),
        };
        if is_typed { Ok(()) } else { Err(bad_value(&choice.name, value, domain)) }
    }
}

fn bad_value(name: &str, value: &Value, domain: &[Value]) -> KernelError {
    let wanted = match domain.first() {
        Some(Value::Int(example)) => format!("a whole number is needed, such as {example}"),
        Some(Value::Float(example)) => format!("a number is needed, such as {example}"),
        _ => {
            let words: Vec<String> = domain.iter().map(Value::to_string).collect();
            suggest::hint(&value.to_string(), words.iter().map(String::as_str))
        }
    };
    KernelError::BadValue { name: name.to_owned(), value: value.to_python(), wanted }
}

impl Domains<'_> {
    fn of(&self, name: &str) -> Option<(&Choice, &[Value])> {
        let mut params = self.case.kernel().spec().params.iter().zip(&self.values);
        params.find(|(param, _)| param.name == name).map(|(param, values)| (param, values.as_slice()))
    }

    /// Fails with [`KernelError::Unknown`] for a name that is neither a parameter nor an option that we know.
    pub fn check(&self, name: &str, value: &Value) -> Result<(), KernelError> {
        let option = self.case.device().compile_options().iter().find(|option| option.0 == name);
        let takes = |kind: OptionKind| match (kind, value) {
            (OptionKind::Switch, Value::Bool(_)) | (OptionKind::Count, Value::Int(_)) => true,
            (OptionKind::OneOf(words), Value::Text(word)) => words.contains(&&**word),
            _ => false,
        };
        match (self.of(name), option.map(|option| option.1)) {
            (_, Some(kind)) if takes(kind) => Ok(()),
            (Some((param, domain)), _) => self.case.check_type(param, domain, value),
            (None, Some(OptionKind::OneOf(words))) => {
                Err(bad_value(name, value, &words.iter().map(|word| Value::from(*word)).collect::<Vec<_>>()))
            }
            (None, Some(OptionKind::Switch)) => Err(bad_value(name, value, &[true.into(), false.into()])),
            (None, Some(_)) => Err(bad_value(name, value, &[1.into()])),
            (None, None) => {
                let kernel = self.case.kernel();
                Err(kernel.unknown("parameter", name, kernel.params()))
            }
        }
    }

    /// The least and the greatest whole number that a sweep tries for a parameter.
    pub fn range(&self, name: &str) -> Option<(i64, i64)> {
        let numbers = || self.of(name).into_iter().flat_map(|(_, domain)| domain).filter_map(Value::as_int);
        numbers().min().zip(numbers().max())
    }
}

impl Instance {
    /// The last check before rendering, which holds wherever the problem and the configuration came from.
    pub(super) fn check_types(&self) -> Result<(), KernelError> {
        let (case, domains) = (self.case(), self.case().domains());
        for choice in &case.kernel().spec().variants {
            if let Some(value @ (Value::Text(_) | Value::List(_))) = case.problem().variant.get(&choice.name)
            {
                case.check_type(choice, &case.domain(choice), value)?;
            }
        }
        self.config().iter().try_for_each(|(name, value)| match domains.check(name, value) {
            // The user's compiler may have more options. Their values are written as literals.
            Err(KernelError::Unknown { .. }) if super::spec::identifier(name).is_ok() => Ok(()),
            other => other,
        })
    }
}
