//! Rendering with minijinja.

use std::error::Error;

use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};

use super::folder::{Folder, TEMPLATE};
use super::{Instance, KernelError};
use crate::device::Dtype;
use crate::space::Value;

/// Instructions after which a template is taken to loop for ever.
const FUEL: u64 = 20_000_000;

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
    for (name, text) in folder.templates() {
        environment.add_template_owned(name.clone(), text.clone()).map_err(|error| broken(folder, &error))?;
    }
    Ok(environment)
}

pub fn render(instance: &Instance) -> Result<String, KernelError> {
    instance.check_types()?;
    let kernel = instance.case().kernel();
    let context = kernel.names().iter().map(String::as_str).zip(instance.scope().iter().map(to_jinja));
    let context = minijinja::Value::from_pairs(context);
    let rendered = kernel.0.templates.get_template(TEMPLATE).and_then(|template| template.render(context));
    rendered.map_err(|error| broken(&kernel.0.folder, &error))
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
