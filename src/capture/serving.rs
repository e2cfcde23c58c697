//! The configuration for a program's launch: its own winner, a neighbour's that is safe, or a new one.

use std::collections::BTreeSet;

use super::{CaptureError, case_of};
use crate::db::{Database, Evidence, Objective, Record};
use crate::kernel::recorded::Given;
use crate::kernel::{Argument, Case, Recorded};
use crate::runtime::Target;
use crate::select::Selector;
use crate::space::Config;
use crate::sweep::{Options, Sweep};

/// Records that are looked at for a launch, nearest first.
const NEIGHBOURS: usize = 16;

pub struct Serving {
    target: Target,
    database: Database,
    selector: Selector,
    /// None when frozen.
    sweep: Option<Sweep>,
    /// Launches that were tuned here, with or without a winner.
    tried: BTreeSet<String>,
}

impl Serving {
    pub fn new(target: &Target, database: Database, frozen: bool) -> Result<Self, CaptureError> {
        let selector = Selector::open(Some(database.folder()))?.for_compiler(&target.toolchain.compiler);
        let sweep = (!frozen && target.compiles()).then(|| Sweep::new(target, &database, Options::default()));
        Ok(Self { target: target.clone(), database, selector, sweep, tried: BTreeSet::new() })
    }

    /// A record is of this source, and for another launch only as far as the library's own list allows.
    fn find(&self, case: &Case) -> Option<(&Record, &Config)> {
        let (launch, kernel) = (case.kernel().recorded()?, case.kernel());
        let is_known =
            |name: &String| kernel.params().any(|param| param == name) || launch.arguments.contains_key(name);
        let records = self.selector.neighbours(case, Objective::Time, NEIGHBOURS);
        let mut records: Vec<_> =
            records.into_iter().filter(|record| record.key.source_hash == kernel.source_hash()).collect();
        records.sort_by_key(|record| !self.is_own(record, case));
        records.into_iter().find_map(|record| {
            let mut configs =
                [&record.config].into_iter().chain(record.runners_up.iter().map(|other| &other.config));
            let suits = |config: &&Config| {
                let is_checked = self.is_own(record, case) && **config == record.config;
                config.keys().all(is_known)
                    && (is_checked || (launch.lists(config) && case.instance(config).is_ok()))
            };
            Some((record, configs.find(suits)?))
        })
    }

    fn is_own(&self, record: &Record, case: &Case) -> bool {
        record.key.problem == *case.problem() && record.key.device == self.target.device.name
    }

    pub fn would_tune(&self, launch: &Recorded) -> bool {
        let is_settled = |case: &Case| {
            let is_current = |record: &Record| {
                record.key.compiler == self.target.toolchain.compiler
                    && (record.evidence == Evidence::Measured || !self.target.present)
            };
            self.find(case).is_some_and(|(record, _)| self.is_own(record, case) && is_current(record))
        };
        self.sweep.is_some()
            && !self.tried.contains(&launch.folder_name())
            && case_of(launch.clone(), &self.target).is_ok_and(|case| !is_settled(&case))
    }

    /// The settings to launch with, which are none where the library's own stand, and what its user should know.
    pub fn serve(&mut self, launch: Recorded, may_tune: bool) -> (Config, Vec<String>) {
        let (name, may_tune) = (launch.function.clone(), may_tune && self.would_tune(&launch));
        self.tried.extend(may_tune.then(|| launch.folder_name()));
        let case = match case_of(launch, &self.target) {
            Ok(case) => case,
            Err(error) => return (Config::new(), vec![format!("{name} runs untuned: {error}")]),
        };
        let mut warnings = Vec::new();
        if let Some(sweep) = self.sweep.as_mut().filter(|_| may_tune) {
            match sweep.run(&case, &Config::new(), &mut |_| ()) {
                Ok(summary) => {
                    if let Ok(selector) = Selector::open(Some(self.database.folder())) {
                        self.selector = selector.for_compiler(&self.target.toolchain.compiler);
                    }
                    return (summary.record.config, warnings);
                }
                Err(error) => warnings.push(format!("{name} could not be tuned: {error}")),
            }
        }
        let Some((record, config)) = self.find(&case) else {
            warnings.push(format!(
                "{name} has no record that suits this launch on the {}, so it runs untuned",
                self.target.device.name
            ));
            return (Config::new(), warnings);
        };
        let (then, now) = (&record.key.compiler, &self.target.toolchain.compiler);
        warnings.extend(
            (then != now).then(|| {
                format!("{name} runs on a stale record: it is from {then}, and the compiler is {now}")
            }),
        );
        (config.clone(), warnings)
    }

    /// A launch, with the parameters and options under which it is served now.
    pub fn keywords(&self, mut launch: Recorded) -> Result<(Recorded, Config), CaptureError> {
        let found = self.find(&case_of(launch.clone(), &self.target)?).map(|(_, config)| config.clone());
        let mut keywords: Config = launch
            .options
            .clone()
            .into_iter()
            .chain(launch.listed.first().cloned().unwrap_or_default())
            .collect();
        keywords.extend(found.unwrap_or_default());
        launch.varied = keywords.iter().map(|(name, value)| (name.clone(), vec![value.clone()])).collect();
        let program = case_of(launch.clone(), &self.target)?.instance(&keywords)?.program()?;
        for (name, argument) in program.stages.iter().flat_map(|stage| &stage.arguments) {
            if let (Some(Given::Expression(_)), Argument::Value(Some(value))) =
                (launch.arguments.get(name), argument)
            {
                keywords.insert(name.clone(), value.clone());
            }
        }
        Ok((launch, keywords))
    }
}
