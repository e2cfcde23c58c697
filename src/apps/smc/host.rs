//! The same Markov chain on one CPU core. It shares no formula with the kernels: it swaps, adds up the
//! zone's energy again, and swaps back if it must.

use std::ops::Range;

use super::coupling::Coupling;
use super::engine::{Census, Engine, Outcome, reserve};
use super::lattice::{Point, plus, points};
use super::layout::Layout;
use super::moves::{MiniStep, Step};
use super::potential::MAX_SPECIES;
use super::random::{allowance, threefry};
use super::{Checkpoint, SmcError};

pub(super) struct HostEngine {
    layout: Layout,
    coupling: Coupling,
    shells: Vec<Vec<Point>>,
    /// With ghosts.
    atoms: Vec<i16>,
}

/// One shell's part in the energy of one site, as offsets from a link cell.
struct Term {
    shell: usize,
    site: isize,
    neighbours: Vec<isize>,
}

/// The terms that a swap can change.
struct Zone {
    /// Around the two sites. Each bond counts twice, since its other end has the same share.
    bonds: Vec<Term>,
    squares: Vec<Term>,
}

impl HostEngine {
    pub fn new(layout: &Layout, coupling: &Coupling) -> Result<Self, SmcError> {
        let shells = (0..coupling.pair.len()).map(|m| layout.lattice.shell(m)).collect();
        let atoms = reserve(layout.sites.len() * layout.plane_len())?;
        Ok(Self { layout: layout.clone(), coupling: coupling.clone(), shells, atoms })
    }

    fn term(&self, shell: usize, site: Point) -> Term {
        let neighbours = self.shells[shell].iter().map(|&way| self.layout.offset(plus(site, way))).collect();
        Term { shell, site: self.layout.offset(site), neighbours }
    }

    fn terms(&self, site: Point) -> Vec<Term> {
        (0..self.shells.len()).map(|shell| self.term(shell, site)).collect()
    }

    fn zone(&self, ends: [Point; 2]) -> Zone {
        let mut squares = Vec::new();
        for (shell, ways) in self.shells.iter().enumerate().take(self.coupling.quadratic.len()) {
            let around = ends.iter().flat_map(|&end| ways.iter().map(move |&way| plus(end, way)));
            let mut sites: Vec<Point> = around.chain(ends).collect();
            sites.sort_unstable();
            sites.dedup();
            squares.extend(sites.into_iter().map(|site| self.term(shell, site)));
        }
        Zone { bonds: ends.into_iter().flat_map(|end| self.terms(end)).collect(), squares }
    }

    #[inline(always)]
    fn species(&self, cell: usize, offset: isize) -> usize {
        self.atoms[cell.wrapping_add_signed(offset)] as usize
    }

    fn pair_energy(&self, cell: usize, term: &Term) -> i32 {
        let row = &self.coupling.pair[term.shell][self.species(cell, term.site) * self.coupling.species..];
        term.neighbours.iter().map(|&neighbour| row[self.species(cell, neighbour)]).sum()
    }

    fn quadratic_energy(&self, cell: usize, term: &Term) -> i32 {
        let Some(table) = self.coupling.quadratic.get(term.shell) else { return 0 };
        let mut counts = [0; MAX_SPECIES];
        term.neighbours.iter().for_each(|&neighbour| counts[self.species(cell, neighbour)] += 1);
        let row = &table[self.species(cell, term.site) * self.coupling.species..][..self.coupling.species];
        row.iter().zip(counts).map(|(factor, count)| factor * count * count).sum()
    }

    fn zone_energy(&self, cell: usize, zone: &Zone) -> i32 {
        2 * zone.bonds.iter().map(|term| self.pair_energy(cell, term)).sum::<i32>()
            + zone.squares.iter().map(|term| self.quadratic_energy(cell, term)).sum::<i32>()
    }

    fn mini_step(&mut self, mini_step: &MiniStep, beta: f32, outcome: &mut Outcome) {
        let ends = [mini_step.centre, plus(mini_step.centre, mini_step.way)];
        let (mut zone, offsets) = (None, ends.map(|end| self.layout.offset(end)));
        for place in points(self.layout.cells) {
            let cell = self.layout.cell_index(place);
            let [here, there] = offsets.map(|offset| cell.wrapping_add_signed(offset));
            let (a, b) = (self.atoms[here], self.atoms[there]);
            if a == b {
                continue;
            }
            let zone = zone.get_or_insert_with(|| self.zone(ends));
            let before = self.zone_energy(cell, zone);
            self.atoms.swap(here, there);
            let change = self.zone_energy(cell, zone) - before;
            let counter = [(place[0] * self.layout.cells[1] + place[1]) as u32, place[2] as u32];
            if change > 0 && change as f32 * beta > allowance(threefry(mini_step.key, counter)[0]) {
                self.atoms.swap(here, there);
                continue;
            }
            for (end, species) in [(ends[0], b), (ends[1], a)] {
                self.layout.for_each_image(place, end, |image| self.atoms[image] = species);
            }
            outcome.energy_change += i64::from(change);
            outcome.swaps += 1;
        }
    }

    /// Calls `visit` with every site's link cell and terms, in the order of storage.
    fn for_each_site(&self, mut visit: impl FnMut(usize, &[Term])) {
        for &site in &self.layout.sites {
            let terms = self.terms(site);
            points(self.layout.cells).for_each(|place| visit(self.layout.cell_index(place), &terms));
        }
    }

    fn site_energy(&self, cell: usize, terms: &[Term]) -> i32 {
        terms.iter().map(|term| self.pair_energy(cell, term) + self.quadratic_energy(cell, term)).sum()
    }
}

impl Engine for HostEngine {
    fn load(&mut self, start: &Checkpoint) -> Result<(), SmcError> {
        self.atoms.clear();
        let Layout { sites, cells, .. } = &self.layout;
        (0..sites.len()).try_for_each(|plane| start.read_padded(plane, 0..cells[0], &mut self.atoms))
    }

    fn run(&mut self, steps: &[Step]) -> Result<Vec<Outcome>, SmcError> {
        let mut outcomes = vec![Outcome::default(); steps.len()];
        for (step, outcome) in steps.iter().zip(&mut outcomes) {
            step.mini_steps.iter().for_each(|mini_step| self.mini_step(mini_step, step.beta, outcome));
        }
        Ok(outcomes)
    }

    fn census(&mut self) -> Result<Census, SmcError> {
        let species = self.coupling.species;
        let mut census = Census { energy: 0, pairs: vec![0; self.shells.len() * species * species] };
        self.for_each_site(|cell, terms| {
            census.energy += i64::from(self.site_energy(cell, terms));
            for term in terms {
                let row =
                    &mut census.pairs[(term.shell * species + self.species(cell, term.site)) * species..];
                term.neighbours.iter().for_each(|&neighbour| row[self.species(cell, neighbour)] += 1);
            }
        });
        Ok(census)
    }

    fn atoms(&mut self, planes: Range<usize>) -> Result<Vec<u8>, SmcError> {
        let (mut atoms, plane) = (reserve(planes.len() * self.layout.link_cells())?, self.layout.plane_len());
        self.layout.strip_ghosts(&self.atoms[planes.start * plane..planes.end * plane], &mut atoms);
        Ok(atoms)
    }

    fn site_energies(&mut self) -> Result<Vec<f32>, SmcError> {
        let mut energies = reserve(self.layout.atoms())?;
        self.for_each_site(|cell, terms| energies.push(self.site_energy(cell, terms) as f32));
        Ok(energies)
    }

    fn trials_in_a_batch(&self) -> u64 {
        1 << 20
    }
}
