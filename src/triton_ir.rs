//! Which of its pointers a kernel reads and writes, from Triton's IR, in which every helper has been inlined.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashMap;

/// Their result points where an operand does.
const DERIVING: [&str; 12] = [
    "tt.addptr",
    "tt.advance",
    "tt.bitcast",
    "tt.broadcast",
    "tt.expand_dims",
    "tt.make_tensor_descriptor",
    "tt.make_tensor_ptr",
    "tt.reshape",
    "tt.splat",
    "tt.trans",
    "arith.select",
    "scf.if",
];
const READING: [&str; 3] = ["tt.load", "tt.descriptor_load", "tt.descriptor_gather"];
const WRITING: [&str; 3] = ["tt.store", "tt.descriptor_store", "tt.descriptor_scatter"];

/// A set of the kernel's pointers, one bit each.
type Pointers = u128;

fn is_pointer(text: &str) -> bool {
    text.contains("!tt.ptr") || text.contains("!tt.tensordesc")
}

fn values(text: &str) -> impl Iterator<Item = &str> {
    static VALUE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"%[a-zA-Z0-9_$.-]+(#[0-9]+)?").expect("the pattern is valid"));
    VALUE.find_iter(text).map(|found| found.as_str())
}

/// For each pointer parameter in order, whether it may be read, and written. None where the IR does not tell:
/// addresses are made from integers or loaded, or an unknown operation or a call takes a pointer.
pub fn accesses(ir: &str) -> Option<Vec<[bool; 2]>> {
    let mut lines = ir.lines().skip_while(|line| !line.contains("tt.func public"));
    let parameters: Vec<&str> = lines.next()?.split('%').skip(1).filter(|text| is_pointer(text)).collect();
    let mut origins = FxHashMap::<String, Pointers>::default();
    for (text, place) in parameters.iter().zip(0..) {
        origins.insert(format!("%{}", text.split(':').next()?), 1u128.checked_shl(place)?);
    }
    // Each value with one that it may come from; each access with its pointer; each open region with what it yields to.
    let (mut flows, mut uses, mut regions) =
        (Vec::new(), Vec::new(), Vec::<(usize, Vec<String>, Vec<String>)>::new());
    for line in lines.take_while(|line| !line.starts_with('}')) {
        let (text, depth) = (line.trim_start(), line.len() - line.trim_start().len());
        let (results, rest) = text.split_once(" = ").filter(|_| text.starts_with('%')).unwrap_or(("", text));
        let operation = rest.split([' ', '(']).next()?.trim_matches('"');
        let results: Vec<String> = match results.rsplit_once(':') {
            Some((name, count)) => {
                (0..count.parse::<u16>().ok()?).map(|place| format!("{name}#{place}")).collect()
            }
            None => values(results).map(str::to_owned).collect(),
        };
        if operation.starts_with("scf.") && operation != "scf.yield" {
            regions.retain(|(outer, ..)| *outer < depth);
            let carried = rest
                .split_once("iter_args(")
                .map_or("", |(_, list)| list.split(')').next().unwrap_or_default());
            let pairs: Vec<&str> = values(carried).collect();
            let arguments: Vec<String> = pairs.iter().step_by(2).map(|name| (*name).to_owned()).collect();
            for ((argument, result), first) in
                arguments.iter().zip(&results).zip(pairs.iter().skip(1).step_by(2))
            {
                flows.extend([(argument.clone(), *first), (result.clone(), *first)]);
            }
            regions.push((depth, results.clone(), arguments));
        }
        match operation {
            _ if !is_pointer(rest) || operation == "scf.for" => {}
            "scf.yield" => {
                let (_, results, arguments) = regions.iter().rfind(|(outer, ..)| *outer < depth)?;
                [results, arguments]
                    .into_iter()
                    .for_each(|targets| flows.extend(targets.iter().cloned().zip(values(rest))));
            }
            _ if DERIVING.contains(&operation) => flows
                .extend(results.iter().flat_map(|result| values(rest).map(|from| (result.clone(), from)))),
            _ if rest.contains("!tt.ptr<!tt.ptr") => return None,
            _ if READING.contains(&operation) => uses.push((values(rest).next()?, [true, false])),
            _ if WRITING.contains(&operation) => uses.push((values(rest).next()?, [false, true])),
            "tt.atomic_rmw" | "tt.atomic_cas" | "tt.descriptor_reduce" => {
                uses.push((values(rest).next()?, [true, true]))
            }
            _ => return None,
        }
    }
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for (to, from) in &flows {
            let (more, known) =
                (origins.get(*from).copied().unwrap_or(0), origins.entry(to.clone()).or_default());
            has_grown |= more & !*known != 0;
            *known |= more;
        }
    }
    let mut found = vec![[false; 2]; parameters.len()];
    for (pointer, [reads, writes]) in uses {
        let pointers = origins.get(pointer).filter(|pointers| **pointers != 0)?;
        for (_, access) in found.iter_mut().enumerate().filter(|(place, _)| pointers >> place & 1 == 1) {
            *access = [access[0] | reads, access[1] | writes];
        }
    }
    Some(found)
}

#[cfg(test)]
mod tests {
    use super::accesses;

    const KERNEL: &str = "module {
  tt.func public @k(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32, %y: !tt.ptr<f32>, %z: !tt.ptr<f32>, %idle: !tt.ptr<i8>) {
    %0 = tt.splat %x : !tt.ptr<f32> -> tensor<8x!tt.ptr<f32>>
    %1 = tt.splat %y : !tt.ptr<f32> -> tensor<8x!tt.ptr<f32>>
    %2:2 = scf.for %i = %c0 to %n step %c1 iter_args(%from = %0, %to = %1) -> (tensor<8x!tt.ptr<f32>>, tensor<8x!tt.ptr<f32>>)  : i32 {
      %3 = tt.load %from : tensor<8x!tt.ptr<f32>>
      tt.store %to, %3 : tensor<8x!tt.ptr<f32>>
      %4 = tt.addptr %from, %step : tensor<8x!tt.ptr<f32>>, tensor<8xi32>
      scf.yield %4, %to : tensor<8x!tt.ptr<f32>>, tensor<8x!tt.ptr<f32>>
    }
    %5 = tt.atomic_rmw fadd, acq_rel, gpu, %z, %one : (!tt.ptr<f32>, f32) -> f32
    tt.return
  }
}";

    #[test]
    fn pointers_are_followed_through_loops() {
        assert_eq!(accesses(KERNEL).unwrap(), [[true, false], [false, true], [true, true], [false, false]]);
        let swapped = KERNEL.replace("scf.yield %4, %to", "scf.yield %to, %4");
        assert_eq!(accesses(&swapped).unwrap()[..2], [[true, true]; 2]);
    }

    #[test]
    fn what_cannot_be_followed_gives_no_answer() {
        for other in ["tt.int_to_ptr %n : i64 ->", "tt.call @helper(%y) : (!tt.ptr<f32>) ->"] {
            assert_eq!(accesses(&KERNEL.replace("tt.splat %y : !tt.ptr<f32> ->", other)), None);
        }
        crate::mutation::survives_text(KERNEL, |text| accesses(text).is_some());
    }
}
