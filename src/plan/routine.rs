//! The compiler's library routines, by their names. Their meanings are those of AscendNPU-IR's
//! `bishengir/lib/Template` at version 1.2.0.

use super::{Elem, Pipe};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Max,
    Min,
    And,
    Or,
    Xor,
    Pow,
    Shl,
    Shr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    Abs,
    Exp,
    Ln,
    Reciprocal,
    Relu,
    Rsqrt,
    Sqrt,
    Not,
}

/// Whether it holds for less, equal, greater and unordered operands.
pub type Comparison = [bool; 4];

/// Which of two operands are scalars.
pub type Scalars = [bool; 2];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// From global memory to UB.
    Load,
    /// From UB to global memory, perhaps atomically.
    Store,
    Copy(Pipe),
    /// From rows in global memory to fractals in L1.
    ToFractals {
        is_bias: bool,
    },
    FromFractals,
    Fill(Pipe),
    Product {
        transposed: [bool; 2],
        has_bias: bool,
        is_hf32: bool,
    },
    /// From fractals in L0C to rows.
    Fixpipe,
    Range,
    Broadcast,
    Cast {
        wraps: bool,
    },
    Unary(Unary),
    Binary(Binary, Scalars),
    Compare(Comparison, Scalars),
    Select(Scalars),
    Reduce {
        operator: Binary,
        axis: usize,
    },
    /// The value and its index. Of equal values the last is taken, or the first.
    ArgReduce {
        is_max: bool,
        takes_last: bool,
        has_indices: bool,
        axis: usize,
    },
    Scan {
        operator: Binary,
        axis: usize,
        is_reversed: bool,
    },
    Sort {
        with_index: bool,
    },
    Gather,
    Compress,
    Flip,
    Interleave,
    /// One of every two elements, or with `of_two` false the first of every few.
    Deinterleave {
        channel: i64,
        of_two: bool,
    },
    WideProduct,
    /// The two axes that change places, counted from the last.
    Transpose([usize; 2]),
    Lock,
    Unlock,
    /// Printing, and bookkeeping that changes no result.
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Routine {
    pub kind: Kind,
    /// The last two types in its name, or its only type twice.
    pub types: [Elem; 2],
}

impl Routine {
    pub(super) fn named(name: &str) -> Option<Self> {
        let is_rank = |word: &str| word.strip_suffix('d').is_some_and(|rank| rank.parse::<u8>().is_ok());
        let is_filler = |word: &&str| is_rank(word) || ["t", "to", "enablevc", "enablevcg"].contains(word);
        let (types, words): (Vec<&str>, Vec<&str>) = name
            .split('_')
            .filter(|word| !is_filler(word))
            .partition(|word| *word != "index" && Elem::parse(word).is_some());
        let mut types = types.into_iter().rev().filter_map(Elem::parse);
        let last = types.next().unwrap_or_default();
        let kind = kind(&words, if name.contains("_3d") { 3 } else { 2 })?;
        Some(Self { kind, types: [types.next().unwrap_or(last), last] })
    }

    /// How many of its buffers it reads, and how many after those it writes. Any further ones are scratch space.
    pub fn roles(self) -> (usize, usize) {
        let buffers = |scalars: Scalars| scalars.iter().filter(|is_scalar| !**is_scalar).count();
        match self.kind {
            Kind::Lock | Kind::Unlock | Kind::Nothing => (0, 0),
            Kind::Fill(_) | Kind::Range => (0, 1),
            Kind::Product { has_bias, .. } => (2 + usize::from(has_bias), 1),
            Kind::Binary(_, scalars) | Kind::Compare(_, scalars) => (buffers(scalars), 1),
            Kind::Select(scalars) => (1 + buffers(scalars), 1),
            Kind::ArgReduce { has_indices, .. } => (1 + usize::from(has_indices), 2),
            Kind::Sort { with_index } => (1, 1 + usize::from(with_index)),
            Kind::Gather | Kind::Interleave => (2, 1),
            Kind::Compress | Kind::WideProduct => (2, 2),
            _ => (1, 1),
        }
    }

    /// The pipe that writes its result.
    pub fn pipe(self) -> Pipe {
        match self.kind {
            Kind::Load | Kind::ToFractals { .. } => Pipe::Mte2,
            Kind::Store | Kind::FromFractals => Pipe::Mte3,
            Kind::Copy(pipe) | Kind::Fill(pipe) => pipe,
            Kind::Product { .. } => Pipe::Cube,
            Kind::Fixpipe => Pipe::Fix,
            Kind::Lock | Kind::Unlock | Kind::Nothing => Pipe::Scalar,
            _ => Pipe::Vector,
        }
    }
}

fn kind(words: &[&str], rank: usize) -> Option<Kind> {
    let has = |word| words.contains(&word);
    // `ar` reduces the second of two axes.
    let axis =
        || words.iter().filter(|word| word.bytes().all(|c| b"ar01".contains(&c))).find_map(|w| w.find('r'));
    let scalars = [has("sv") || has("ss"), has("vs") || has("ss")];
    Some(match *words {
        ["load", "gm", "ubuf"] => Kind::Load,
        ["store", "ubuf", "gm"] => Kind::Store,
        ["load", "gm", "cbuf"] => Kind::Copy(Pipe::Mte2),
        ["copy", "ubuf", "ubuf"] => Kind::Copy(Pipe::Vector),
        ["copy", "ubuf", "cbuf"] => Kind::Copy(Pipe::Mte3),
        ["nd2nz", ..] => Kind::ToFractals { is_bias: has("forbias") },
        ["nz2nd"] => Kind::FromFractals,
        ["set", "l1"] => Kind::Fill(Pipe::Mte2),
        ["broadcast", "scalar"] => Kind::Fill(Pipe::Vector),
        ["broadcast", ..] => Kind::Broadcast,
        ["mma", "tile", ..] if !has("i4") => {
            Kind::Product { transposed: [has("ta"), has("tb")], has_bias: has("bias"), is_hf32: has("hf32") }
        }
        ["fixpipe", "nz2nd", ..] => Kind::Fixpipe,
        ["arange"] => Kind::Range,
        ["vcast", "with", ..] => Kind::Cast { wraps: has("overflow") },
        ["vcmp" | "vcmps", test] => Kind::Compare(comparison(test)?, [false, words[0] == "vcmps"]),
        ["vsel", _] => Kind::Select(scalars),
        ["reduce", extreme @ ("max" | "min"), "with", "index", ..] => Kind::ArgReduce {
            is_max: extreme == "max",
            takes_last: has("right"),
            has_indices: has("specified"),
            axis: axis()?,
        },
        ["reduce", operator, _] => Kind::Reduce { operator: binary(operator)?, axis: axis()? },
        [scan @ ("cumsum" | "cumprod"), ..] => {
            Kind::Scan { operator: binary(&scan[3..])?, axis: axis()?, is_reversed: has("reverse") }
        }
        ["sort", ..] => Kind::Sort { with_index: has("index") },
        ["gather"] => Kind::Gather,
        ["vgathermask"] => Kind::Compress,
        ["flip"] => Kind::Flip,
        ["interleave"] => Kind::Interleave,
        ["deinterleave", "channel", channel, "from", count, "channels"] => {
            Kind::Deinterleave { channel: channel.parse().ok()?, of_two: count == "2" }
        }
        ["mul", "extended"] => Kind::WideProduct,
        ["transpose", "with", "last", "axis"] => Kind::Transpose([0, rank - 1]),
        ["transpose", "without", "last", "axis"] => Kind::Transpose([1, 2]),
        ["sync", "block", "lock", ..] => Kind::Lock,
        ["sync", "block", "unlock", ..] => Kind::Unlock,
        ["free", "lock", ..] | ["print" | "assert", ..] | [_, "debug"] => Kind::Nothing,
        [name] => match unary(name) {
            Some(operator) => Kind::Unary(operator),
            None => Kind::Binary(binary(name.strip_prefix('v')?)?, scalars),
        },
        [name, "vs" | "sv"] => {
            let name = name.strip_prefix('v')?;
            Kind::Binary(binary(name).or_else(|| binary(name.strip_suffix('s')?))?, scalars)
        }
        _ => return None,
    })
}

fn unary(name: &str) -> Option<Unary> {
    Some(match name {
        "vabs" => Unary::Abs,
        "vexp" => Unary::Exp,
        "vln" => Unary::Ln,
        "vrec" => Unary::Reciprocal,
        "vrelu" => Unary::Relu,
        "vrsqrt" => Unary::Rsqrt,
        "vsqrt" => Unary::Sqrt,
        "vnot" => Unary::Not,
        _ => return None,
    })
}

fn binary(name: &str) -> Option<Binary> {
    Some(match name {
        "add" | "sum" => Binary::Add,
        "sub" => Binary::Sub,
        "mul" | "prod" => Binary::Mul,
        "div" => Binary::Div,
        "mod" => Binary::Rem,
        "max" => Binary::Max,
        "min" => Binary::Min,
        "and" | "andi" => Binary::And,
        "or" | "ori" => Binary::Or,
        "xor" | "xori" => Binary::Xor,
        "pow" => Binary::Pow,
        "shl" => Binary::Shl,
        "shr" => Binary::Shr,
        _ => return None,
    })
}

fn comparison(name: &str) -> Option<Comparison> {
    let names = ["lt", "le", "eq", "ge", "gt", "ne"];
    let holds = [&["lt", "le", "ne"][..], &["le", "eq", "ge"], &["ge", "gt", "ne"], &["ne"]];
    names.contains(&name).then(|| holds.map(|tests| tests.contains(&name)))
}
