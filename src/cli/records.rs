//! `records`: list, remove, prune and repair.

use std::path::Path;

use serde_json::json;

use super::context::table;
use super::filter::FilterArgs;
use super::{Context, Failure};
use crate::db::{Database, Key, Record, superseded};
use crate::runtime::energy;
use crate::space::describe;
use crate::text;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List records (the default)
    List(FilterArgs),
    /// Remove records, with their trials
    Remove {
        /// Remove every record
        #[arg(long, conflicts_with = "FilterArgs")]
        all: bool,
        #[command(flatten)]
        removal: Removal,
    },
    /// Remove records of edited templates, and those that a newer compiler's record replaces
    Prune(Removal),
    /// Check both copies of the records, and rebuild a damaged one
    Repair,
}

#[derive(clap::Args)]
struct Removal {
    /// List the records that would be removed, and remove nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
    #[command(flatten)]
    filter: FilterArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<(), Failure> {
    let db = Database::at(context.db.as_deref());
    match &args.action {
        None => list(&db, &args.filter, context),
        Some(Action::List(filter)) => list(&db, filter, context),
        Some(Action::Remove { all: false, removal }) if removal.filter.takes_all() => {
            Err(Failure::bad_input("say which records, with --kernel, --device or --shape, or give --all"))
        }
        Some(Action::Remove { removal, .. }) => remove(&db, removal, Scope::All, context),
        Some(Action::Prune(removal)) => remove(&db, removal, Scope::Outdated, context),
        Some(Action::Repair) => repair(&db, context),
    }
}

fn repair(db: &Database, context: &Context) -> Result<(), Failure> {
    db.repair()?;
    let (count, losses) = (db.snapshot()?.count(), db.losses());
    context.emit(&json!({ "records": count, "may_be_lost": !losses.is_empty() }), || match losses.last() {
        None => format!("both copies agree; records: {count}"),
        Some(remains) => format!("records: {count}, and {}", loss_warning(remains)),
    })
}

fn loss_warning(remains: &Path) -> String {
    format!(
        "some may have been lost when both copies were damaged. Import your last export, then delete {}",
        remains.display()
    )
}

fn list(db: &Database, filter: &FilterArgs, context: &Context) -> Result<(), Failure> {
    let (filter, records) = filter.select(db)?;
    if let Some(remains) = db.losses().last() {
        context.note(format!("warning: of this database's records, {}", loss_warning(remains)));
    }
    context.emit(&json!({ "records": records }), || {
        if records.is_empty() {
            return format!("no records in {}; `ascend-tune sweep` makes them", db.folder().display());
        }
        let row = |record: &Record| {
            let stale = if filter.is_stale(record) { " (stale)" } else { "" };
            let energy =
                record.energy.as_ref().map(|drawn| format!(", {}", energy::describe(drawn.energy_uj)));
            let (time, config) =
                (text::time(record.time_us) + &energy.unwrap_or_default(), describe(&record.config));
            vec![
                record.key.to_string(),
                time,
                format!("{}{stale}", record.evidence),
                record.key.compiler.clone(),
                config,
            ]
        };
        let heading = ["problem", "time", "evidence", "compiler", "configuration"].map(String::from).to_vec();
        table(&std::iter::once(heading).chain(records.iter().map(row)).collect::<Vec<_>>())
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    All,
    Outdated,
}

fn remove(db: &Database, removal: &Removal, scope: Scope, context: &Context) -> Result<(), Failure> {
    let records = db.records_after_repair()?;
    let filter = removal.filter.read(&records)?;
    let goes = |key: &Key| scope == Scope::All || filter.is_edited(key);
    let choose = |records: &[Record]| -> Vec<Key> {
        let (mut doomed, rest): (Vec<_>, Vec<_>) =
            records.iter().partition(|record| scope == Scope::All || filter.is_stale(record));
        doomed.extend(superseded(&rest));
        doomed.into_iter().filter(|record| filter.admits(record)).map(|record| record.key.clone()).collect()
    };
    let keys = if removal.dry_run { choose(&records) } else { db.remove(choose)? };
    if !removal.dry_run {
        let mut unfinished =
            db.unfinished()?.into_iter().filter(|key| goes(key) && filter.admits_unfinished(key));
        unfinished.try_for_each(|key| db.clear_trials(&key))?;
    }
    context.emit(&json!({ "removed": keys, "dry_run": removal.dry_run }), || {
        let verb = if removal.dry_run { "would remove" } else { "removed" };
        let lines: Vec<String> =
            keys.iter().map(|key| format!("{verb} {key} ({})\n", key.compiler)).collect();
        format!("{}{verb} {} of {}", lines.concat(), keys.len(), records.len())
    })
}
