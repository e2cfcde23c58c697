//! The real compiler's verdict on one stage, from what it printed and the plan that it left.

use std::collections::BTreeMap;

use super::Fit;
use super::diagnostic::{Diagnostic, diagnose};
use crate::device::{Device, Memory};
use crate::plan::{self, Plan};

#[derive(Clone, Debug)]
pub struct Compilation {
    pub fit: Fit,
    /// The plan's high-water marks; for an overflow, what the compiler asked for.
    pub buffers: BTreeMap<Memory, u64>,
    pub plan: Option<Plan>,
}

/// Reads `bishengir-compile`'s output and its `module.hivm.opt.mlir`. Its exit status says nothing, since it also
/// fails for want of CANN's last stage. `Err` is the compiler's own complaint.
pub fn read_compilation(device: &Device, log: &str, plan: Option<&str>) -> Result<Compilation, Diagnostic> {
    if let Some(text) = plan.filter(|text| !text.trim().is_empty()) {
        let plan = Plan::parse(text).map_err(Diagnostic::unplaced)?;
        let fit = if has_fallen_back(log) { Fit::Fallback } else { Fit::Fits };
        return Ok(Compilation { fit, buffers: plan.buffers(), plan: Some(plan) });
    }
    let complaint =
        || diagnose(log).unwrap_or_else(|| Diagnostic::last_line("the compiler left no plan", log));
    let (memory, needed, available) = log.lines().find_map(overflow).ok_or_else(complaint)?;
    let fit = Fit::Overflow { memory, needed, available: available.unwrap_or(device.capacity(memory)) };
    Ok(Compilation { fit, buffers: BTreeMap::from([(memory, needed)]), plan: None })
}

/// Whether the compiler turned multi-buffering off to make a kernel fit.
pub fn has_fallen_back(log: &str) -> bool {
    log.lines().any(|line| line.contains("[NOTE]") && line.contains("enable-auto-multi-buffer to false"))
}

/// From `error: ub overflow, requires 4194304 bits while 1572864 bits available`, in bytes.
fn overflow(line: &str) -> Option<(Memory, u64, Option<u64>)> {
    let (before, after) = line.split_once(" overflow, requires ")?;
    let memory = plan::memory_named(&before.rsplit(' ').next()?.to_lowercase())?;
    let mut bytes = after.split(' ').filter_map(|word| word.parse::<u64>().ok()).map(|bits| bits.div_ceil(8));
    Some((memory, bytes.next()?, bytes.next()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Unit;

    fn read(device: &str, log: &str, plan: Option<&str>) -> Result<Compilation, String> {
        read_compilation(&Device::named(device).unwrap(), log, plan).map_err(|diagnostic| diagnostic.message)
    }

    #[test]
    fn a_plan_fits_although_the_last_stage_is_missing() {
        let log = include_str!("samples/fits.log");
        let gemm = read("910b", log, Some(include_str!("../simulator/samples/gemm-910b.mlir"))).unwrap();
        assert_eq!((gemm.fit, gemm.plan.unwrap().unit()), (Fit::Fits, Unit::Cube));
        assert_eq!(gemm.buffers, BTreeMap::from([(Memory::L1, 98_304), (Memory::L0c, 131_072)]));
        let add = read("950", log, Some(include_str!("../simulator/samples/add-950.mlir"))).unwrap();
        assert_eq!((add.buffers[&Memory::Ub], add.plan.unwrap().unit()), (98_304, Unit::Vector));
    }

    #[test]
    fn multi_buffering_turned_off_is_a_fallback_but_code_motion_is_not() {
        let (log, plan) =
            (include_str!("samples/fallback.log"), Some(include_str!("../simulator/samples/gemm-910b.mlir")));
        assert_eq!(read("910b", log, plan).unwrap().fit, Fit::Fallback);
        let first_retry: Vec<_> = log.lines().take(4).collect();
        assert_eq!(read("910b", &first_retry.join("\n"), plan).unwrap().fit, Fit::Fits);
    }

    #[test]
    fn an_overflow_names_its_buffer_in_bytes() {
        let fit = |device, log| read(device, log, None).unwrap().fit;
        assert_eq!(
            fit("910b", include_str!("samples/overflow-910b.log")),
            Fit::Overflow { memory: Memory::L0c, needed: 262_144, available: 131_072 }
        );
        assert_eq!(
            fit("950", include_str!("samples/overflow-950.log")),
            Fit::Overflow { memory: Memory::Ub, needed: 1_048_576, available: 253_952 }
        );
    }

    #[test]
    fn any_other_failure_gives_its_cause_once() {
        let log = "loc(\"k.mlir\":9:3): error: Don't support the case\n".repeat(3)
            + include_str!("samples/fits.log");
        assert_eq!(read("950", &log, None).unwrap_err(), "Don't support the case");
        assert!(read("910b", "", None).unwrap_err().contains("no plan"));
        assert!(read("910b", "", Some("not a plan")).is_err());
    }
}
