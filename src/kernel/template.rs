//! Rendering with minijinja.

use std::error::Error;
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use regex::Regex;

use super::folder::{Folder, TEMPLATE};
use super::{Instance, KernelError};
use crate::bounded;
use crate::device::Dtype;
use crate::space::Value;

/// Instructions after which a template is taken to loop for ever.
const FUEL: u64 = 20_000_000;
/// minijinja's compiler recurses once for each operator of an expression, and for each `elif`.
const MAX_OPERATORS: usize = 2000;
/// A rendered kernel.
const MAX_SOURCE_BYTES: usize = 4 << 20;

pub fn environment(folder: &Folder) -> Result<Environment<'static>, KernelError> {
    folder.require(TEMPLATE)?;
    let mut environment = Environment::new();
    let syntax =
        SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build();
    environment.set_syntax(syntax.map_err(|error| broken(folder, &error))?);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_debug(true);
    environment.set_fuel(Some(FUEL));
    environment.add_filter("tl", |dtype: &str| match dtype.parse::<Dtype>() {
        Ok(dtype) => Ok(format!("tl.{}", dtype.python_name())),
        Err(error) => Err(minijinja::Error::new(minijinja::ErrorKind::InvalidOperation, error.to_string())),
    });
    let templates: Vec<_> = folder.templates().map(|(name, text)| (name.clone(), text.clone())).collect();
    templates
        .iter()
        .try_for_each(|(name, text)| check_depth(text).map_err(|problem| folder.broken(name, problem)))?;
    within_limits(folder, move || {
        templates.into_iter().try_for_each(|(name, text)| environment.add_template_owned(name, text))?;
        Ok(environment)
    })
}

fn check_depth(text: &str) -> Result<(), String> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)\{[{%](?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|.)*?[%}]\}"#)
            .expect("the pattern is valid")
    });
    static OPERATOR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[-+*/%~|.(\[<>=]|(?-u:\b)(?:and|or|not|if|is|in)(?-u:\b)").expect("the pattern is valid")
    });
    if text.len() <= 2 * MAX_OPERATORS {
        return Ok(());
    }
    let mut tags = TAG.find_iter(text).filter(|tag| tag.len() > MAX_OPERATORS);
    match tags.find(|tag| OPERATOR.find_iter(tag.as_str()).count() > MAX_OPERATORS) {
        Some(tag) => {
            let line = 1 + text[..tag.start()].matches('\n').count();
            Err(format!(
                "line {line}: an expression has more than the limit of {MAX_OPERATORS} operators; use a loop"
            ))
        }
        None if text.matches("elif").count() > MAX_OPERATORS => {
            Err(format!("it has more than the limit of {MAX_OPERATORS} `elif`; use a list"))
        }
        None => Ok(()),
    }
}

/// Our own templates need no limits.
fn within_limits<T: Send + 'static>(
    folder: &Folder,
    work: impl FnOnce() -> Result<T, minijinja::Error> + Send + 'static,
) -> Result<T, KernelError> {
    let done = if folder.is_built_in { Ok(work()) } else { bounded::run(work) };
    done.map_err(|limit| {
        folder.broken(TEMPLATE, format!("{limit}; look for a loop that grows a string or a list"))
    })?
    .map_err(|error| broken(folder, &error))
}

pub fn render(instance: &Instance) -> Result<String, KernelError> {
    instance.check_types()?;
    let (folder, instance) = (&instance.case().kernel().0.folder, instance.clone());
    let source = within_limits(folder, move || {
        let kernel = instance.case().kernel();
        let context = kernel.names().iter().map(String::as_str).zip(instance.scope().iter().map(to_jinja));
        kernel.0.templates.get_template(TEMPLATE)?.render(minijinja::Value::from_pairs(context))
    })?;
    match source.len() {
        ..=MAX_SOURCE_BYTES => Ok(source),
        _ => Err(folder
            .broken(TEMPLATE, format!("it renders more than the limit of {} MiB", MAX_SOURCE_BYTES >> 20))),
    }
}

fn to_jinja(value: &Value) -> minijinja::Value {
    match value {
        Value::Bool(b) => (*b).into(),
        Value::Int(n) => (*n).into(),
        Value::Float(x) => (*x).into(),
        Value::Text(text) => text.into(),
        Value::List(items) => items.iter().map(to_jinja).collect(),
    }
}

/// Reports the innermost error, with its line.
fn broken(folder: &Folder, error: &minijinja::Error) -> KernelError {
    if let Some(inner) = error.source().and_then(|source| source.downcast_ref()) {
        return broken(folder, inner);
    }
    let number = error.line().unwrap_or(1);
    let line = error.template_source().and_then(|source| source.lines().nth(number.saturating_sub(1)));
    let detail = error.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
    let problem = format!("line {number}: {}{detail}\n    {}", error.kind(), line.unwrap_or_default().trim());
    folder.broken(error.name().unwrap_or(TEMPLATE), problem)
}
