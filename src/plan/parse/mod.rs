//! From a plan's text to its operations. The compiler prints one operation to a line.

mod control;
mod line;
mod memory;
mod scalar;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::location::Locations;
use super::{
    Affine, BufferType, Elem, Function, Location, Op, Parameter, Parsed, Pipe, Routine, Slot, Unit, affine,
};
use control::Region;
use line::{Line, declarations, values};

/// No operation of a real plan has more results.
const MAX_RESULTS: usize = 1024;

struct Parser<'a> {
    plan: Parsed,
    maps: FxHashMap<&'a str, Arc<[Affine]>>,
    /// The functions that have bodies, in order.
    defined: Vec<&'a str>,
    location: Option<Location>,
    body: Body<'a>,
}

/// The function being read.
#[derive(Default)]
struct Body<'a> {
    name: &'a str,
    function: Function,
    slots: FxHashMap<String, Slot>,
    numbers: FxHashMap<i64, Slot>,
    regions: Vec<Region>,
    labels: control::Labels<'a>,
}

pub(super) fn parse(text: &str) -> Result<Parsed, String> {
    let map = |line| {
        let (name, map) = str::split_once(line, " = affine_map<")?;
        Some((name, affine::parse(map)?.into()))
    };
    let defined = text.lines().filter_map(|line| function_name(line.trim()).filter(|_| line.ends_with('{')));
    let mut parser = Parser {
        plan: Parsed { vector_cores: 2, ..Parsed::default() },
        maps: text.lines().filter_map(map).collect(),
        defined: defined.collect(),
        location: None,
        body: Body::default(),
    };
    let locations = Locations::read(text);
    for (number, line) in text.lines().enumerate() {
        let (line, location) = locations.split(line.trim());
        parser.location = location;
        let unread = || format!("line {} of the compiler's plan cannot be read: {line:.200}", number + 1);
        parser.line(line).ok_or_else(unread)?;
    }
    match parser.plan.functions.iter().any(|function| function.entry.is_some()) {
        true if parser.body.regions.is_empty() => Ok(parser.plan),
        _ => Err("the compiler's plan has no whole kernel in it".to_owned()),
    }
}

fn function_name(line: &str) -> Option<&str> {
    line.strip_prefix("func.func ")?.split_once('@')?.1.split('(').next()
}

impl<'a> Parser<'a> {
    fn line(&mut self, text: &'a str) -> Option<()> {
        if self.body.regions.is_empty() {
            return function_name(text)
                .filter(|_| text.ends_with('{'))
                .map_or(Some(()), |name| self.begin(name, text));
        }
        if text.is_empty() || text.starts_with("//") {
            return Some(());
        }
        if text.starts_with('}') {
            return self.close(text);
        }
        if text.starts_with('^') {
            return self.label(text);
        }
        let line = Line::split(text);
        let known = match line.name.split('.').next()? {
            "scf" | "cf" | "return" => return self.control(&line),
            "func" if line.name == "func.return" => return self.control(&line),
            "call" | "func" => self.call(&line),
            "memref" => self.memory(&line),
            "hivm" => self.hivm(&line),
            "annotation" => Some(()),
            _ => self.scalar(&line),
        };
        known.or_else(|| self.unknown(&line))
    }

    fn begin(&mut self, name: &'a str, header: &'a str) -> Option<()> {
        let is_on_cube = header.contains("func_core_type<AIC>");
        let entry =
            header.contains("hacc.entry").then_some(if is_on_cube { Unit::Cube } else { Unit::Vector });
        let function = Function { entry, start: self.plan.ops.len(), ..Function::default() };
        self.body = Body { name, function, regions: vec![Region::Function], ..Body::default() };
        for (name, kind) in declarations(header) {
            let elem = BufferType::last_in(kind).map(|buffer| buffer.elem);
            let parameter = match elem {
                Some(_) if kind.contains("arg_type<workspace>") => Parameter::Workspace,
                _ if kind.contains("hacc.arg_type") => Parameter::Runtime,
                Some(elem) => Parameter::Tensor(elem),
                None => Parameter::Scalar(
                    kind.split([' ', ')']).next().and_then(Elem::parse).unwrap_or(Elem::I64),
                ),
            };
            let slot = self.define(name);
            self.body.function.parameters.push((slot, parameter));
        }
        Some(())
    }

    fn end(&mut self) -> Option<()> {
        self.emit(Op::Return);
        self.link_labels()?;
        let Body { name, function, .. } = std::mem::take(&mut self.body);
        // These return one constant, for the launcher.
        let constant = function.constants.first().map(|(_, value)| *value);
        if name.ends_with("_infer_workspace_shape_function") {
            self.plan.workspace_bytes = constant?.try_into().ok()?;
        } else if name.ends_with("_infer_task_type_function") && constant? % 10 == 1 {
            self.plan.vector_cores = 1;
        }
        self.plan.functions.push(Function { end: self.plan.ops.len(), ..function });
        Some(())
    }

    fn emit(&mut self, op: Op) {
        self.plan.ops.push(op);
        self.plan.locations.push(self.location.clone());
    }

    fn new_slot(&mut self) -> Slot {
        self.body.function.slots += 1;
        self.body.function.slots - 1
    }

    fn define(&mut self, name: &str) -> Slot {
        let slot = self.new_slot();
        self.body.slots.insert(name.to_owned(), slot);
        slot
    }

    /// The names of a line's results: `%3:2` is `%3#0` and `%3#1`.
    fn result_names(line: &Line) -> Vec<String> {
        let names = |result: &str| match result.split_once(':') {
            Some((name, count)) => (0..count.parse().unwrap_or(0).min(MAX_RESULTS))
                .map(|index| format!("{name}#{index}"))
                .collect(),
            None => vec![result.to_owned()],
        };
        line.results.split(", ").filter(|result| !result.is_empty()).flat_map(names).collect()
    }

    fn results(&mut self, line: &Line) -> Vec<Slot> {
        Self::result_names(line).iter().map(|name| self.define(name)).collect()
    }

    fn number(&mut self, value: i64) -> Slot {
        if let Some(slot) = self.body.numbers.get(&value) {
            return *slot;
        }
        let slot = self.new_slot();
        self.body.numbers.insert(value, slot);
        self.body.function.constants.push((slot, value));
        slot
    }

    /// A value's name, or a number.
    fn operand(&mut self, word: &str) -> Option<Slot> {
        self.body.slots.get(word).copied().or_else(|| Some(self.number(word.parse().ok()?)))
    }

    fn operands(&self, text: &str) -> Option<Vec<Slot>> {
        values(text).map(|name| self.body.slots.get(name).copied()).collect()
    }

    /// The result is another name for `slot`.
    fn alias(&mut self, line: &Line, slot: Slot) -> Option<()> {
        self.body.slots.insert(line.results.to_owned(), slot);
        Some(())
    }

    fn unknown(&mut self, line: &Line) -> Option<()> {
        let name =
            line.rest.strip_prefix(" @").and_then(|callee| callee.split('(').next()).unwrap_or(line.name);
        let op = match line.name.strip_prefix("hivm_regbaseintrins.intr.hivm.v") {
            Some(instruction) => {
                self.results(line);
                Op::Instruction { moves_data: instruction.starts_with("ld") || instruction.starts_with("st") }
            }
            None => Op::Unknown { name: name.into(), results: self.results(line).into() },
        };
        self.emit(op);
        self.body.regions.extend(line.rest.ends_with('{').then_some(Region::Other));
        Some(())
    }

    fn call(&mut self, line: &Line) -> Option<()> {
        let (callee, arguments) = line.operands().strip_prefix('@')?.split_once('(')?;
        let operands = self.operands(arguments).filter(|_| line.results.is_empty())?.into();
        let op = match self.defined.iter().position(|name| *name == callee) {
            Some(function) => Op::VectorFunction { function, operands },
            None => Op::Call { routine: Routine::named(callee)?, operands },
        };
        self.emit(op);
        Some(())
    }

    fn hivm(&mut self, line: &Line) -> Option<()> {
        let words: Vec<&str> = line::lists(line.rest).next().unwrap_or_default();
        let word = |place: usize| words.get(place).map(|word| word.trim_matches(['<', '>']));
        let pipe = |place| Pipe::parse(word(place)?);
        let op = match line.name.strip_prefix("hivm.hir.")? {
            "pointer_cast" | "bitcast" => return self.memory(line),
            "set_mask_norm" | "set_ffts_base_addr" | "set_ctrl" | "dcci" | "init_debug" | "finish_debug" => {
                return Some(());
            }
            "get_block_idx" => Op::ProgramIndex(self.define(line.results)),
            "get_sub_block_idx" => Op::VectorCoreIndex(self.define(line.results)),
            "pipe_barrier" if word(0)? == "PIPE_ALL" => Op::Barrier,
            "pipe_barrier" => return Some(()),
            verb @ ("set_flag" | "wait_flag") => {
                let (pipes, id) =
                    ([pipe(0)?, pipe(1)?], self.operand(word(2)?.trim_start_matches("EVENT_ID"))?);
                if verb == "set_flag" { Op::SetFlag { pipes, id } } else { Op::WaitFlag { pipes, id } }
            }
            // Barriers across all programs would need them to run side by side.
            verb @ ("sync_block_set" | "sync_block_wait") if !line.rest.contains("INTER_") => {
                let id = self.operand(line.rest.split_once("flag = ")?.1.split(' ').next()?)?;
                if verb == "sync_block_set" { Op::Signal { pipe: pipe(1)?, id } } else { Op::Await { id } }
            }
            _ => return None,
        };
        self.emit(op);
        Some(())
    }
}
