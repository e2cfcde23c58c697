//! The configuration for a decorated kernel's new key: a stored winner, a new one, or the nearest there is.
//!
//! Python's `Caller` knows the space and the launch. It is asked, and decides nothing.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;

use super::call::{CallKey, Chip};
use super::{from_json, to_json, tuning};
use crate::db::{Database, DbError, Evidence, Key, Outcome, Record, Snapshot};
use crate::select::FunctionQuery;
use crate::space::{Config, describe};

/// How soon a waiting rank notices that the winner is there, or Ctrl-C.
const POLL: Duration = Duration::from_millis(20);

/// A `triton.Config`, and what its user should be told.
type Served<'py> = (Bound<'py, PyAny>, Vec<String>);

#[pyclass(frozen)]
pub struct Winners {
    database: Database,
    snapshot: Mutex<Option<Arc<Snapshot>>>,
}

struct Lookup<'a, 'py> {
    call: CallKey,
    key: Key,
    chip: &'a Chip,
    caller: &'a Bound<'py, PyAny>,
}

impl<'a, 'py> Lookup<'a, 'py> {
    fn new(caller: &'a Bound<'py, PyAny>, chip: &'a Chip) -> PyResult<Self> {
        let call: CallKey = from_json(&caller.call_method0("describe")?.extract::<String>()?)?;
        Ok(Self { key: call.key(chip), call, chip, caller })
    }

    fn query(&self) -> FunctionQuery<'_> {
        FunctionQuery {
            key: &self.key,
            captured_as: &self.call.captured_as,
            family: self.chip.device.as_ref().map(|device| device.family),
        }
    }

    /// The caller's own form of a stored configuration, if it is in the space and legal for this launch.
    fn adopt(&self, config: &Config) -> PyResult<Option<Bound<'py, PyAny>>> {
        let adopted = self.caller.call_method1("adopt", (to_json(config)?,))?;
        Ok((!adopted.is_none() && self.holds("suits", &adopted)?).then_some(adopted))
    }

    fn holds(&self, test: &str, config: &Bound<'py, PyAny>) -> PyResult<bool> {
        self.caller.call_method1(test, (config,))?.is_truthy()
    }

    /// What has changed since the record was made.
    fn change(&self, record: &Record) -> Option<String> {
        let (stale, theirs) = (self.query().staleness(&record.key), &record.key.compiler);
        if stale.template {
            Some("the kernel or its configurations were edited after the record was made".to_owned())
        } else if stale.compiler {
            Some(format!("the record is from {theirs}, and the compiler is {}", self.key.compiler))
        } else {
            let (then, now) = (record.conditions.as_ref()?, &self.call.conditions);
            let is_other_check = then.check != now.check && now.check.is_some();
            (then.timer != now.timer || is_other_check)
                .then(|| "it was tuned under another timer or check".to_owned())
        }
    }

    /// A winner that nothing checked is no candidate once checks are on.
    fn is_trusted(&self, record: &Record) -> bool {
        self.call.conditions.check.is_none()
            || record.conditions.as_ref().is_none_or(|then| then.check.is_some())
    }

    /// The measured winner of this very call: there is nothing left to tune.
    fn is_settled(&self, record: &Record) -> bool {
        let has_sizes =
            self.key.problem.shape.iter().all(|(dim, size)| record.key.problem.shape.get(dim) == Some(size));
        let is_same_space =
            record.conditions.as_ref().is_none_or(|then| then.space == self.call.conditions.space);
        has_sizes
            && is_same_space
            && record.key.device == self.key.device
            && record.evidence == Evidence::Measured
            && record.warnings.iter().all(|warning| warning != super::evaluator::BLIND_CHECK)
            && self.change(record).is_none()
    }

    fn settled(&self, snapshot: &Snapshot) -> PyResult<Option<Served<'py>>> {
        for record in self.query().records(snapshot)?.into_iter().filter(|record| self.is_settled(record)) {
            if let Some(config) = self.adopt(&record.config)? {
                return Ok(Some((config, Vec::new())));
            }
        }
        Ok(None)
    }
}

#[pymethods]
impl Winners {
    /// Touches nothing yet.
    #[new]
    fn new(db: Option<PathBuf>) -> Self {
        Self { database: Database::at(db.as_deref()), snapshot: Mutex::default() }
    }

    /// Times nothing, reads no file twice, and gives only stored configurations and defaults: a finite set.
    fn serve<'py>(&self, caller: &Bound<'py, PyAny>, chip: &Chip, is_frozen: bool) -> PyResult<Served<'py>> {
        let (lookup, snapshot) = (Lookup::new(caller, chip)?, self.snapshot(false)?);
        let (mut records, name) = (lookup.query().records(&snapshot)?, &lookup.key.kernel);
        records.retain(|record| lookup.is_trusted(record));
        let winners = records.iter().map(|record| (record, &record.config));
        let others = records
            .iter()
            .take(1)
            .flat_map(|record| record.runners_up.iter().map(move |other| (record, &other.config)));
        for (record, stored) in winners.chain(others) {
            let Some(config) = lookup.adopt(stored)? else { continue };
            if (lookup.is_settled(record) && *stored == record.config) || lookup.holds("compiles", &config)? {
                let stale =
                    lookup.change(record).map(|change| format!("{name} runs on a stale record: {change}"));
                let blind =
                    record.warnings.iter().filter(|warning| *warning == super::evaluator::BLIND_CHECK);
                return Ok((
                    config,
                    stale.into_iter().chain(blind.map(|warning| format!("{name}: {warning}"))).collect(),
                ));
            }
        }
        let warnings = Vec::from_iter(is_frozen.then(|| {
            format!("{name} is frozen and has no record that suits the {}, so it runs untuned", chip.name)
        }));
        let mut first = None;
        for config in caller.call_method0("defaults")?.try_iter()? {
            let config = config?;
            if lookup.holds("suits", &config)? && lookup.holds("compiles", &config)? {
                return Ok((config, warnings));
            }
            first.get_or_insert(config);
        }
        Ok((first.unwrap_or_else(|| caller.py().None().into_bound(caller.py())), warnings))
    }

    /// The winner of this call, tuned now unless another process has done so or is at it.
    fn settle<'py>(&self, caller: &Bound<'py, PyAny>, chip: &Chip) -> PyResult<Served<'py>> {
        let lookup = Lookup::new(caller, chip)?;
        if let Some(served) = lookup.settled(&*self.snapshot(true)?)? {
            return Ok(served);
        }
        self.exclusively(caller.py(), &lookup.key, || {
            let snapshot = self.snapshot(true)?;
            lookup.settled(&snapshot)?.map_or_else(|| self.tune(&lookup, &snapshot), Ok)
        })
    }
}

impl Winners {
    fn tune<'py>(&self, lookup: &Lookup<'_, 'py>, snapshot: &Snapshot) -> PyResult<Served<'py>> {
        let (name, records) = (&lookup.key.kernel, lookup.query().records(snapshot)?);
        let starts: Vec<&Config> = records.iter().map(|record| &record.config).collect();
        let tuned = tuning::tune(
            &self.database,
            &lookup.call,
            lookup.chip,
            &lookup.caller.call_method0("open_bench")?,
            &starts,
        )?;
        *self.snapshot.lock().unwrap_or_else(PoisonError::into_inner) = None;

        let mut warnings: Vec<String> =
            tuned.record.warnings.iter().map(|warning| format!("{name}: {warning}")).collect();
        let reason = |(_, trial): &'_ (_, crate::db::Trial)| match &trial.outcome {
            Outcome::Wrong { reason } => Some(format!("With {}, {reason}", describe(&trial.config))),
            _ => None,
        };
        let wrong: Vec<String> = tuned.trials.iter().filter_map(reason).collect();
        warnings.extend(wrong.first().map(|first| {
            let (count, all) = (wrong.len(), tuned.trials.len());
            format!("{name}: {count} of {all} configurations were dropped because their results differ from the default's. {first}")
        }));
        warnings.extend(
            tuned
                .unstored
                .iter()
                .map(|why| format!("{name}: its winner is kept in this process alone: {why}")),
        );
        Ok((lookup.caller.call_method1("take", (to_json(&tuned)?,))?, warnings))
    }

    /// Calls `work` while no other process tunes the same call. Where nothing can be written, at once.
    fn exclusively<T>(&self, py: Python<'_>, key: &Key, work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
        let folder = self.database.folder().join("tuning");
        let path = folder.join(key.digest());
        let lock = fs::create_dir_all(folder).and_then(|()| File::create(&path)).ok();
        while let Some(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
            py.detach(|| std::thread::sleep(POLL));
            py.check_signals()?;
        }
        let result = work();
        if let Some(lock) = lock {
            // Whoever waits on it, or makes it anew, finds the winner. An unlock also reaches forked children.
            drop((result.is_ok().then(|| fs::remove_file(path)), lock.unlock()));
        }
        result
    }

    fn snapshot(&self, afresh: bool) -> Result<Arc<Snapshot>, DbError> {
        let mut kept = self.snapshot.lock().unwrap_or_else(PoisonError::into_inner);
        match &*kept {
            Some(snapshot) if !afresh => Ok(Arc::clone(snapshot)),
            _ => {
                // Only a process that tunes may write, and so rebuild a damaged snapshot from the other copy.
                let read = || self.database.snapshot();
                Ok(Arc::clone(kept.insert(Arc::new(if afresh {
                    self.database.after_repair(read)
                } else {
                    read()
                }?))))
            }
        }
    }
}
