use super::*;
use crate::device::Device;
use crate::plan::{Location, Plan};

/// `y = 1 << x` for 256 integers, as the compiler planned it: a copy in, a fill, a scalar loop and a copy out.
const SHIFT: &str = include_str!("samples/shift-910b.mlir");
const COUNT: usize = 256;

fn tensor(name: &str, usage: Use, allocation: usize, count: u64) -> Tensor {
    Tensor {
        name: name.to_owned(),
        usage,
        allocation,
        start: 0,
        bounds: 0..4 * count as i64,
        itemsize: 4,
        axes: vec![(count, 1)],
    }
}

/// Gives `work` a launch of `plan` from one tensor of `count` words to another.
fn launched<T>(
    chip: &str,
    plan: &str,
    count: u64,
    (grid, scalars): (u64, &[i64]),
    work: impl FnOnce(&Launch) -> Result<T, Halt>,
) -> Result<T, String> {
    let pointers = [Argument::Pointer(0, 0), Argument::Pointer(1, 0)];
    let arguments = pointers.into_iter().chain(scalars.iter().copied().map(Argument::Int)).collect();
    let stage = Stage {
        name: "kernel".to_owned(),
        plan: Plan::parse(plan)?,
        grid: [grid, 1, 1],
        arguments,
        loops_over_blocks: false,
    };
    let looks = std::cell::Cell::new(0);
    let launch = Launch {
        device: &Device::named(chip).unwrap(),
        stages: vec![stage],
        tensors: vec![tensor("x", Use::Given, 0, count), tensor("y", Use::Output, 1, count)],
        locate: &|at: &Location| (at.file.to_string(), at.line),
        should_stop: &|| looks.replace(looks.get() + 1) > 20,
    };
    work(&launch).map_err(|halt| halt.to_string())
}

fn shift(plan: &str) -> Result<(Vec<i32>, Vec<FindingKind>), String> {
    let (mut x, mut y): (Vec<i32>, _) = ((0..COUNT as i32).map(|n| n % 31).collect(), vec![-1; COUNT]);
    let mut allocations = [bytemuck::cast_slice_mut(&mut x), bytemuck::cast_slice_mut(&mut y)];
    let report = launched("910B3", plan, COUNT as u64, (1, &[]), |launch| check(launch, &mut allocations))?;
    Ok((y, report.findings.iter().map(|finding| finding.kind).collect()))
}

fn without(plan: &str, words: &str) -> String {
    assert!(plan.contains(words));
    plan.lines().filter(|line| !line.contains(words)).map(|line| format!("{line}\n")).collect()
}

fn expected() -> Vec<i32> {
    (0..COUNT).map(|n| 1 << (n % 31)).collect()
}

#[test]
fn a_sound_plan_gives_its_result_and_no_finding() {
    assert_eq!(shift(SHIFT).unwrap(), (expected(), Vec::new()));
}

#[test]
fn every_deleted_flag_is_caught() {
    for pipes in ["<PIPE_MTE2>, <PIPE_S>", "<PIPE_V>, <PIPE_S>", "<PIPE_S>, <PIPE_MTE3>"] {
        let found = |words: &str| shift(&without(SHIFT, words)).unwrap().1;
        assert!(found(&format!("_flag[{pipes}")).contains(&FindingKind::PipeRace), "{pipes}");
        assert_eq!(found(&format!("set_flag[{pipes}")), [FindingKind::Deadlock], "{pipes}");
        assert!(found(&format!("wait_flag[{pipes}")).contains(&FindingKind::Flag), "{pipes}");
    }
}

#[test]
fn a_moved_address_is_caught() {
    let moved = |from: &str, to: &str| shift(&SHIFT.replace(from, to)).unwrap();
    // The ones now lie over half of the input.
    let (result, findings) = moved("arith.constant 1024 : i64", "arith.constant 512 : i64");
    assert!(result != expected() && findings.contains(&FindingKind::PipeRace), "{findings:?}");
    assert!(
        moved("arith.constant 1024 : i64", "arith.constant 196000 : i64")
            .1
            .contains(&FindingKind::OutOfBoundsWrite)
    );
    let findings = moved("%arg4 to offset: [0]", "%arg4 to offset: [8]").1;
    assert!(
        findings.contains(&FindingKind::OutOfBoundsWrite) && findings.contains(&FindingKind::UnwrittenOutput),
        "{findings:?}"
    );
    assert!(moved("%arg3 to offset: [0]", "%arg3 to offset: [8]").1.contains(&FindingKind::OutOfBoundsRead));
}

#[test]
fn an_unknown_routine_is_our_gap_and_no_finding() {
    let halt = shift(&SHIFT.replace("broadcast_scalar_int32_t_to_1d", "newer_routine")).unwrap_err();
    assert!(halt.contains("the simulator does not know `newer_routine`"), "{halt}");
}

#[test]
fn a_950_is_timed_and_its_results_are_not_computed() {
    let plan = include_str!("samples/add-950.mlir");
    let time_us = |count: u64| {
        let timed = launched("950", plan, count, (count / 4096, &[count as i64]), |launch| {
            time(launch, &[None, None], &[])
        });
        timed.unwrap().estimate.time_us
    };
    let (large, larger) = (time_us(1 << 27), time_us(1 << 28));
    let memory_us =
        8.0 * f64::from(1 << 27) / (f64::from(Device::named("950").unwrap().memory_gb_per_s) * 1e3);
    assert!(large >= memory_us && (1.9..2.1).contains(&(larger / large)), "{memory_us} {large} {larger}");
    let refusal = launched("950", plan, 4096, (1, &[4096]), |launch| execute(launch, &mut [])).unwrap_err();
    assert!(refusal.contains("does not compute the 950's results"));
}

#[test]
fn no_mutation_of_a_plan_causes_a_panic_or_a_hang() {
    // Most of a plan's text is types and attributes, where little can go wrong.
    let short = |plan: &str| without(plan, "func.func private");
    crate::mutation::survives_text(&short(SHIFT), |plan| shift(plan).is_ok());
    let add = include_str!("samples/add-950.mlir");
    crate::mutation::survives_text(&short(add), |plan| {
        launched("950", plan, 8192, (2, &[8192]), |launch| time(launch, &[None, None], &[])).is_ok()
    });
    crate::mutation::survives_text(&short(include_str!("samples/gemm-910b.mlir")), |plan| {
        Plan::parse(plan).map(|plan| plan.peaks()).is_ok()
    });
}

#[test]
fn addresses_are_followed_without_the_work_on_the_chip() {
    let plan = Plan::parse(SHIFT).unwrap();
    let needed = plan.address_slice();
    assert!(plan.scalar_loops().into_iter().flat_map(|(body, _)| body).all(|pc| !needed[pc]));
    let kinds = |count| {
        let report =
            launched("910B3", SHIFT, count, (1, &[]), |launch| check_addresses(launch, &[None, None]))
                .unwrap();
        let unwritten = report.unwritten.into_iter().map(|(_, finding)| finding);
        report.findings.into_iter().chain(unwritten).map(|finding| finding.kind).collect::<Vec<_>>()
    };
    assert_eq!(kinds(256), []);
    assert_eq!(kinds(257), [FindingKind::UnwrittenOutput]);
    assert_eq!(kinds(255), [FindingKind::OutOfBoundsRead, FindingKind::OutOfBoundsWrite]);
}

#[test]
fn findings_with_no_line_stay_few_and_leave_room_for_an_error() {
    let mut findings = Vec::new();
    for access in 0..1000 {
        Finding::warning(FindingKind::OutOfBoundsRead, None, format!("access {access}"))
            .add_to(&mut findings);
    }
    Finding::error(FindingKind::OutOfBoundsRead, None, "it reaches a result".to_owned())
        .add_to(&mut findings);
    assert_eq!((findings.len(), findings.iter().filter(|finding| finding.is_error()).count()), (9, 1));
}
