//! Loops, branches and blocks, as jumps.

use rustc_hash::FxHashMap;

use super::Parser;
use super::line::{Line, declarations, top_level, values};
use crate::plan::{Op, Pc, Slot};

/// An open pair of braces.
pub(super) enum Region {
    Function,
    For {
        start: Pc,
        carried: Vec<Slot>,
    },
    /// `skip` is the jump over the `else` part, once that has begun.
    If {
        branch: Pc,
        skip: Option<Pc>,
        results: Vec<Slot>,
    },
    While {
        start: Pc,
        exit: Option<Pc>,
        carried: Vec<Slot>,
        results: Vec<Slot>,
    },
    /// Of an operation that is not known.
    Other,
}

/// The 950's plans have blocks in place of loops.
#[derive(Default)]
pub(super) struct Labels<'a> {
    blocks: FxHashMap<&'a str, (Pc, Vec<Slot>)>,
    /// A move that a jump follows, with its block and the values that it passes.
    jumps: Vec<(Pc, &'a str, Vec<Slot>)>,
}

fn moves(to: &[Slot], from: Vec<Slot>) -> Option<Op> {
    (to.len() == from.len()).then(|| Op::Move(to.iter().copied().zip(from).filter(|(a, b)| a != b).collect()))
}

fn branch(condition: Slot, ends_loop: bool) -> Op {
    Op::Branch { condition, otherwise: 0, guess: !ends_loop, ends_loop }
}

impl<'a> Parser<'a> {
    fn here(&self) -> Pc {
        self.plan.ops.len()
    }

    /// Makes the jump or branch at `from` lead to the next operation.
    fn land(&mut self, from: Pc) {
        let here = self.here();
        if let Op::Branch { otherwise: target, .. } | Op::Jump(target) = &mut self.plan.ops[from] {
            *target = here;
        }
    }

    /// Reads `%a = %x, %b = %y` up to the closing parenthesis, and gives the slots of `%a` and `%b`.
    fn carry(&mut self, text: &str) -> Option<Vec<Slot>> {
        let names: Vec<&str> = values(text.split(')').next()?).collect();
        let initial =
            names.iter().skip(1).step_by(2).map(|name| self.operand(name)).collect::<Option<_>>()?;
        let carried: Vec<Slot> = names.iter().step_by(2).map(|name| self.define(name)).collect();
        self.emit(moves(&carried, initial)?);
        Some(carried)
    }

    pub(super) fn control(&mut self, line: &Line<'a>) -> Option<()> {
        match line.name {
            "scf.for" => {
                let (head, carried) = line.rest.split_once("iter_args(").unwrap_or((line.rest, ""));
                let (counter, bounds) = head.split_once(" = ")?;
                let (bounds, carried) = (self.operands(bounds)?.try_into().ok()?, self.carry(carried)?);
                self.body.slots.extend(Self::result_names(line).into_iter().zip(carried.iter().copied()));
                let counter = self.define(counter.trim());
                self.body.regions.push(Region::For { start: self.here(), carried: carried.clone() });
                self.emit(Op::For { counter, bounds, carried: carried.into(), end: 0 });
            }
            "scf.if" => {
                let (condition, results) = (*self.operands(line.rest)?.first()?, self.results(line));
                self.body.regions.push(Region::If { branch: self.here(), skip: None, results });
                self.emit(branch(condition, false));
            }
            "scf.while" => {
                let (carried, results) = (self.carry(line.operands())?, self.results(line));
                self.body.regions.push(Region::While { start: self.here(), exit: None, carried, results });
            }
            "scf.condition" => {
                let (mut passed, here) = (self.operands(line.operands())?.into_iter(), self.here());
                let condition = passed.next()?;
                let Region::While { exit, results, .. } = self.body.regions.last_mut()? else { return None };
                *exit = Some(here + 1);
                let pass = moves(results, passed.collect())?;
                self.emit(pass);
                self.emit(branch(condition, true));
            }
            "scf.yield" => {
                let to = match self.body.regions.last()? {
                    Region::For { carried, .. } | Region::While { carried, .. } => carried,
                    Region::If { results, .. } => results,
                    Region::Function | Region::Other => return Some(()),
                };
                self.emit(moves(to, self.operands(line.operands())?)?);
            }
            "cf.br" => self.jump_to(line.rest.trim())?,
            "cf.cond_br" => {
                let (parts, start): (Vec<&str>, _) = (top_level(line.rest, ',').collect(), self.here());
                let condition = *self.operands(parts[0])?.first()?;
                self.emit(branch(condition, false));
                self.jump_to(parts.get(1)?)?;
                self.land(start);
                self.jump_to(parts.get(2)?)?;
            }
            "return" | "func.return" => self.emit(Op::Return),
            "cf.assert" => {}
            _ => self.unknown(line)?,
        }
        Some(())
    }

    /// A line that starts with a closing brace.
    pub(super) fn close(&mut self, text: &str) -> Option<()> {
        match self.body.regions.pop()? {
            Region::If { branch, skip: None, results } if text.starts_with("} else {") => {
                self.body.regions.push(Region::If { branch, skip: Some(self.here()), results });
                self.emit(Op::Jump(0));
                self.land(branch);
            }
            region if text.ends_with('{') => self.body.regions.push(region),
            Region::Function => self.end()?,
            Region::For { start, .. } => {
                let here = self.here();
                if let Op::For { end, .. } = &mut self.plan.ops[start] {
                    *end = here;
                }
                self.plan.locations[start] = self.location.clone();
                self.emit(Op::Next { start });
            }
            Region::If { branch, skip, .. } => {
                self.land(skip.unwrap_or(branch));
                let is_longer = skip.is_none_or(|skip| skip - branch >= self.here() - skip);
                self.plan.locations[branch] = self.location.clone();
                if let Op::Branch { guess, .. } = &mut self.plan.ops[branch] {
                    *guess = is_longer && !text.contains("unlikely");
                }
            }
            Region::While { start, exit, .. } => {
                self.emit(Op::Jump(start));
                self.plan.locations[exit?] = self.location.clone();
                self.land(exit?);
            }
            Region::Other => {}
        }
        Some(())
    }

    pub(super) fn label(&mut self, text: &'a str) -> Option<()> {
        let names = declarations(text).into_iter().map(|(name, _)| name);
        if let Some(Region::While { results, .. }) = self.body.regions.last() {
            self.body.slots.extend(names.map(str::to_owned).zip(results.iter().copied()));
        } else {
            let arguments = names.map(|name| self.define(name)).collect();
            self.body.labels.blocks.insert(text.split(['(', ':']).next()?, (self.here(), arguments));
        }
        Some(())
    }

    fn jump_to(&mut self, text: &'a str) -> Option<()> {
        let (block, passed) = (text.split(['(', ' ']).next()?, self.operands(text)?);
        self.body.labels.jumps.push((self.here(), block, passed));
        self.emit(Op::Move([].into()));
        self.emit(Op::Jump(0));
        Some(())
    }

    pub(super) fn link_labels(&mut self) -> Option<()> {
        let Labels { blocks, jumps } = std::mem::take(&mut self.body.labels);
        for (at, block, passed) in jumps {
            let (start, arguments) = blocks.get(block)?;
            self.plan.ops[at] = moves(arguments, passed)?;
            self.plan.ops[at + 1] = Op::Jump(*start);
            // A block that is jumped back to heads a loop, which its branch ends.
            let head = self.plan.ops.get_mut(*start..at).into_iter().flatten().find_map(|op| match op {
                Op::Branch { guess, ends_loop, .. } => Some((guess, ends_loop)),
                _ => None,
            });
            if let Some((guess, ends_loop)) = head {
                (*guess, *ends_loop) = (false, true);
            }
        }
        Some(())
    }
}
