//! An alloy's potential, and its TOML file.

use std::ops::Range;
use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use toml::Spanned;

use super::coupling::Coupling;
use super::lattice::{Lattice, MAX_SHELLS};
use super::{SmcError, composition};
use crate::{suggest, text};

const EXAMPLE: &str = include_str!("../../../examples/smc/fe-co-ni-al-ti.toml");
const MAX_FILE_BYTES: u64 = 1 << 20;
/// The kernels select among species one by one, so their code grows with the square of this.
pub(super) const MAX_SPECIES: usize = 10;
/// Coefficients stay far from where their sums would overflow or underflow.
const COEFFICIENT_SIZES: Range<f64> = 1e-30..1e30;
/// Boltzmann's constant in each unit of energy, per kelvin (CODATA 2018). In reduced units a temperature is kT.
const UNITS: [(&str, f64); 3] = [("eV", 8.617_333_262e-5), ("meV", 8.617_333_262e-2), ("reduced", 1.0)];

/// The energy of a site of species `s` is, summed over shells and over species `t`,
/// `pair[s][t] * n / 2 + quadratic[s][t] * (n / z)^2`, where `n` of the shell's `z` sites hold `t`.
#[derive(Clone, Debug)]
pub struct Potential {
    source: String,
    lattice: Lattice,
    lattice_constant: f64,
    species: Vec<String>,
    composition: Vec<f64>,
    units: (&'static str, f64),
    pub(super) shells: Vec<Shell>,
}

/// Row-major tables, by the site's species and then its neighbour's.
#[derive(Clone, Debug)]
pub(super) struct Shell {
    pub pair: Vec<f64>,
    pub quadratic: Vec<f64>,
}

type Terms = IndexMap<Spanned<String>, f64>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: Spanned<u32>,
    lattice: Spanned<String>,
    lattice_constant: Option<Spanned<f64>>,
    species: Spanned<Vec<Spanned<String>>>,
    composition: Option<Spanned<String>>,
    units: Spanned<String>,
    shell: Spanned<Vec<Spanned<ShellTerms>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ShellTerms {
    #[serde(default)]
    pair: Terms,
    #[serde(default)]
    quadratic: Terms,
}

/// Where in the text, and what is wrong there.
type Fault = (Range<usize>, String);

impl Potential {
    /// Fe29Co29Ni28Al7Ti7 on FCC, with illustrative coefficients.
    pub fn example() -> Self {
        Self::parse(EXAMPLE, "the example").expect("the shipped example is valid, as its tests show")
    }

    pub fn read(path: &Path) -> Result<Self, SmcError> {
        let source = text::read(path, MAX_FILE_BYTES).map_err(SmcError::reading(path))?;
        Self::parse(&source, &path.display().to_string())
    }

    /// `file` names the text in messages.
    pub fn parse(source: &str, file: &str) -> Result<Self, SmcError> {
        Self::parse_with(source, file, true)
    }

    /// A run that has begun goes on with the terms that it has.
    pub(super) fn of_checkpoint(source: &str) -> Result<Self, SmcError> {
        Self::parse_with(source, "", false)
    }

    fn parse_with(source: &str, file: &str, needs_every_term: bool) -> Result<Self, SmcError> {
        let parsed = toml::from_str(source).map_err(|error: toml::de::Error| {
            (error.span().unwrap_or_default(), error.message().trim_end().to_owned())
        });
        parsed.and_then(|parsed| Self::check(parsed, source, needs_every_term)).map_err(|(span, problem)| {
            let line = 1 + source.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
            SmcError::Potential { file: file.to_owned(), line, problem }
        })
    }

    fn check(file: File, source: &str, needs_every_term: bool) -> Result<Self, Fault> {
        if *file.version.get_ref() != 1 {
            return Err((file.version.span(), "this ascend-tune reads version 1; upgrade it".to_owned()));
        }
        let species = species(&file.species)?;
        let composition = match &file.composition {
            Some(typed) => composition::parse(typed.get_ref(), &species)
                .map_err(|problem| (typed.span(), format!("the composition: {problem}")))?,
            None => vec![1.0; species.len()],
        };
        let lattice_constant = match &file.lattice_constant {
            Some(length) if !(1e-6..1e6).contains(length.get_ref()) => {
                return Err((
                    length.span(),
                    "the lattice constant is a positive length, in angstroms".to_owned(),
                ));
            }
            given => given.as_ref().map_or(1.0, |length| *length.get_ref()),
        };
        let shells = file.shell.get_ref();
        if !(1..=MAX_SHELLS).contains(&shells.len()) {
            let span = shells.get(MAX_SHELLS).map_or(file.shell.span(), Spanned::span);
            return Err((
                span,
                format!("there are {} shells, and 1 to {MAX_SHELLS} are taken", shells.len()),
            ));
        }
        let shells = shells.iter().map(Spanned::get_ref).map(|terms| {
            Ok(Shell {
                pair: table(&terms.pair, &species, true)?,
                quadratic: table(&terms.quadratic, &species, false)?,
            })
        });
        let potential = Self {
            source: source.to_owned(),
            lattice: choose("lattice", &file.lattice, Lattice::ALL, |lattice| lattice.name())?,
            units: choose("unit", &file.units, UNITS, |units| units.0)?,
            shells: shells.collect::<Result<_, Fault>>()?,
            lattice_constant,
            composition,
            species,
        };
        let lost = Coupling::new(&potential).lost_term(&potential).filter(|_| needs_every_term);
        let Some((shell, place, given, held)) = lost else { return Ok(potential) };
        let [site, neighbour] = [place / potential.species.len(), place % potential.species.len()]
            .map(|at| &potential.species[at]);
        let problem = format!(
            "{site}-{neighbour} = {given} would become {held:.3e}, because the largest term leaves too few digits for it. \
             Make the largest term smaller: 50 times kT already keeps two atoms apart"
        );
        Err((file.shell.get_ref()[shell].span(), problem))
    }

    pub fn lattice(&self) -> Lattice {
        self.lattice
    }

    pub fn species(&self) -> &[String] {
        &self.species
    }

    /// `eV`, `meV` or `reduced`.
    pub fn energy_unit(&self) -> &'static str {
        self.units.0
    }

    /// `K`, or `reduced` where a temperature is kT.
    pub fn temperature_unit(&self) -> &'static str {
        if self.boltzmann() == 1.0 { "reduced" } else { "K" }
    }

    pub(super) fn boltzmann(&self) -> f64 {
        self.units.1
    }

    pub(super) fn lattice_constant(&self) -> f64 {
        self.lattice_constant
    }

    pub(super) fn source(&self) -> &str {
        &self.source
    }

    /// Each species' share, in any scale.
    pub(super) fn composition(&self) -> &[f64] {
        &self.composition
    }

    /// How many shells, nearest first, it takes to hold every quadratic term.
    pub(super) fn quadratic_shells(&self) -> usize {
        self.shells
            .iter()
            .rposition(|shell| shell.quadratic.iter().any(|&term| term != 0.0))
            .map_or(0, |m| m + 1)
    }

    /// How far along an axis, in grid points, a site can be and still bear on the cost of changing another.
    pub(super) fn reach(&self) -> i32 {
        let reach = |m: usize| self.lattice.shell(m).into_iter().flatten().fold(0, i32::max);
        (0..self.shells.len())
            .map(|m| reach(m) * if m < self.quadratic_shells() { 2 } else { 1 })
            .fold(0, i32::max)
    }
}

fn choose<T: Copy, const N: usize>(
    what: &str,
    typed: &Spanned<String>,
    choices: [T; N],
    name: impl Fn(&T) -> &'static str,
) -> Result<T, Fault> {
    let word = typed.get_ref().trim();
    choices.into_iter().find(|choice| name(choice).eq_ignore_ascii_case(word)).ok_or_else(|| {
        (
            typed.span(),
            format!("`{word}` is no known {what}: {}", suggest::hint(word, choices.iter().map(&name))),
        )
    })
}

/// Names are letters only, so they mean nothing special in a formula, a CSV, an SVG or an XYZ file.
fn species(listed: &Spanned<Vec<Spanned<String>>>) -> Result<Vec<String>, Fault> {
    let count = listed.get_ref().len();
    if !(2..=MAX_SPECIES).contains(&count) {
        return Err((listed.span(), format!("{count} species are listed, and 2 to {MAX_SPECIES} are taken")));
    }
    let mut names: Vec<String> = Vec::new();
    for entry in listed.get_ref() {
        let name = entry.get_ref().trim();
        if !(1..=8).contains(&name.len()) || !name.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            return Err((
                entry.span(),
                format!("the species `{name}` needs a name of 1 to 8 letters, such as Fe"),
            ));
        }
        if names.iter().any(|earlier| earlier == name) {
            return Err((entry.span(), format!("{name} is listed twice")));
        }
        names.push(name.to_owned());
    }
    Ok(names)
}

/// Terms that are not given are zero.
fn table(terms: &Terms, species: &[String], symmetric: bool) -> Result<Vec<f64>, Fault> {
    let mut table = vec![None; species.len().pow(2)];
    for (key, &value) in terms {
        let fault = |problem: String| (key.span(), format!("`{}`: {problem}", key.get_ref()));
        let example = || format!("a term names two species, as in {}-{}", species[0], species[1]);
        let (site, neighbour) = key.get_ref().split_once('-').ok_or_else(|| fault(example()))?;
        let index = |name: &str| composition::index(name.trim(), species).map_err(fault);
        let (s, t) = (index(site)?, index(neighbour)?);
        if value != 0.0 && !COEFFICIENT_SIZES.contains(&value.abs()) {
            return Err(fault(format!(
                "{value:e} is no usable energy; give 0, or a size from 1e-30 to 1e30"
            )));
        }
        for (s, t) in [(s, t), if symmetric { (t, s) } else { (s, t) }] {
            if let Some(earlier) = table[s * species.len() + t].replace(value).filter(|&was| was != value) {
                return Err(fault(format!("this term is already given as {earlier}; keep one")));
            }
        }
    }
    Ok(table.into_iter().map(Option::unwrap_or_default).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const BRASS: &str = "version = 1\nlattice = 'bcc'\nspecies = ['Cu', 'Zn']\nunits = 'eV'\n\
        [[shell]]\n[shell.pair]\nCu-Zn = -1\n[shell.quadratic]\nZn-Cu = 0.5\n";

    #[test]
    fn pairs_are_symmetric_and_quadratic_terms_belong_to_the_first_species() {
        let shell = &Potential::parse(BRASS, "brass").unwrap().shells[0];
        assert_eq!(
            (&shell.pair[..], &shell.quadratic[..]),
            (&[0., -1., -1., 0.][..], &[0., 0., 0.5, 0.][..])
        );
    }

    #[test]
    fn no_mutation_of_a_potential_causes_a_panic() {
        crate::mutation::survives_text(EXAMPLE, |text| Potential::parse(text, "example").is_ok());
    }

    #[test]
    fn a_bad_potential_is_refused_with_its_line_and_cause() {
        for (right, wrong, expected) in [
            ("version = 1", "version = 2", "line 1: this ascend-tune reads version 1"),
            ("'bcc'", "'bbc'", "line 2: `bbc` is no known lattice: did you mean `bcc`?"),
            ("'Zn']", "'Cu']", "line 3: Cu is listed twice"),
            ("'Zn']", "'=1+1']", "line 3: the species `=1+1` needs a name of 1 to 8 letters"),
            ("'eV'", "'eV'\ncomposition = 'Cu3Au'", "line 5: the composition: `Au` is no species"),
            ("'eV'", "'eV'\nlattice_constant = -3", "line 5: the lattice constant is a positive length"),
            ("[shell.pair]", "[shell.pairs]", "line 6: unknown field `pairs`"),
            (
                "Cu-Zn = -1",
                "Cu-Zr = -1",
                "line 7: `Cu-Zr`: `Zr` is no species of this potential: did you mean `Zn`?",
            ),
            ("Cu-Zn = -1", "CuZn = -1", "line 7: `CuZn`: a term names two species"),
            ("Cu-Zn = -1", "Cu-Zn = nan", "line 7: `Cu-Zn`: NaN is no usable energy"),
            ("Cu-Zn = -1", "Cu-Zn = -0.095\nZn-Zn = 1e6", "line 5: Cu-Zn = -0.095 would become"),
            ("Cu-Zn = -1", "Cu-Zn = 'big'", "line 7: invalid type"),
            ("Cu-Zn = -1", "Cu-Zn = -1\nZn-Cu = 2", "line 8: `Zn-Cu`: this term is already given as -1"),
            ("0.5\n", "0.5\n[[shell]]\n[[shell]]\n[[shell]]\n", "line 12: there are 4 shells"),
        ] {
            let error = Potential::parse(&BRASS.replace(right, wrong), "brass").unwrap_err().to_string();
            assert!(error.starts_with(&format!("brass, {expected}")), "{error}");
        }
    }
}
