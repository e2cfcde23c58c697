//! Link cells, and where each site is stored.
//!
//! The lattice is cut into equal link cells. The sites that have the same place in their link cells make a
//! *plane*, stored as `[x][y][z]` inside one layer of ghosts. So a mini-step, which moves one plane's sites,
//! reads and writes only contiguous runs.

use std::ops::Range;

use super::lattice::{Lattice, Point, points};
use super::{Potential, SmcError};

/// Keeps a row's share of the ledger, and every coordinate, inside 32 bits.
const MAX_EDGE: u32 = 65_536;
/// Each plane is a launch of its own in every step, so more would take seconds a step.
const MAX_PLANES: u64 = 1 << 17;
/// Grid points before and after a link cell in the table of offsets: the furthest that a trial looks.
const MARGIN: i32 = 5;
/// Sites go to and from devices and files in pieces of about this many, so the host never holds them all.
const SITES_IN_A_PIECE: usize = 1 << 25;

#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub lattice: Lattice,
    /// Unit cells along each edge of a link cell.
    pub link: Point,
    /// Link cells along each axis.
    pub cells: Point,
    /// The sites of a link cell, in the order of their planes.
    pub sites: Vec<Point>,
    /// For each axis, the offset of every grid point from `-MARGIN` on, as `swap_step` takes them.
    pub offsets: Vec<i64>,
    least_link: u32,
}

impl Layout {
    /// Takes the smallest link cells that tile `size` unit cells and keep trials independent.
    pub fn new(potential: &Potential, size: [u32; 3]) -> Result<Self, SmcError> {
        let lattice = potential.lattice();
        let least_link = Self::least_link(potential);
        if let Some(edge) = size.iter().find(|edge| !(least_link..=MAX_EDGE).contains(edge)) {
            return Err(SmcError::Size(format!(
                "an edge is {edge}, and this potential takes {least_link} to {MAX_EDGE} unit cells"
            )));
        }
        let link = size.map(|edge| (least_link..edge).find(|link| edge % link == 0).unwrap_or(edge) as i32);
        let cells = [0, 1, 2].map(|axis| size[axis] as i32 / link[axis]);
        let mut layout = Self { lattice, link, cells, sites: Vec::new(), offsets: Vec::new(), least_link };
        if layout.phases().iter().map(|&count| count as u64).product::<u64>() > MAX_PLANES {
            let [x, y, z] = layout.quickest_size();
            return Err(SmcError::Size(format!(
                "only link cells of {}x{}x{} unit cells tile it, which is too many; {x}x{y}x{z} would do",
                link[0], link[1], link[2]
            )));
        }
        layout.sites = points(layout.period()).filter(|&point| lattice.has_site(point)).collect();
        Ok(layout.slice(cells[0]))
    }

    /// So many of its link cells along x, stored as a lattice of their own.
    pub fn slice(&self, cells: i32) -> Self {
        let mut layout = Self { cells: [cells, self.cells[1], self.cells[2]], ..self.clone() };
        let end = layout.period().into_iter().fold(0, i32::max) + MARGIN;
        let entries = (0..3).flat_map(|axis| (-MARGIN..end).map(move |at| (axis, at)));
        layout.offsets = entries.map(|(axis, at)| layout.axis_offset(axis, at) as i64).collect();
        layout
    }

    /// A trial moves a site one grid point away, and looks the potential's reach beyond that.
    pub fn least_link(potential: &Potential) -> u32 {
        ((potential.reach() + 1) / potential.lattice().divisions() + 1) as u32
    }

    /// In unit cells.
    pub fn size(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| (self.link[axis] * self.cells[axis]) as u32)
    }

    /// The nearest size that the smallest link cells tile.
    pub fn quickest_size(&self) -> [u32; 3] {
        self.size().map(|edge| (edge + self.least_link / 2) / self.least_link * self.least_link)
    }

    /// A link cell's edges, in grid points.
    pub fn period(&self) -> Point {
        self.link.map(|edge| edge * self.lattice.divisions())
    }

    fn phases(&self) -> Point {
        [0, 1, 2].map(|axis| self.period()[axis] / self.lattice.packing()[axis])
    }

    pub fn link_cells(&self) -> usize {
        self.cells.iter().map(|&count| count as usize).product()
    }

    pub fn atoms(&self) -> usize {
        self.sites.len() * self.link_cells()
    }

    /// Elements of a plane, ghosts included.
    pub fn plane_len(&self) -> usize {
        self.cells.iter().map(|&count| count as usize + 2).product()
    }

    /// Elements of a plane at one x, ghosts included.
    pub fn slab_len(&self) -> usize {
        self.cell_strides()[0] as usize
    }

    /// All the planes, a few at a time.
    pub fn pieces(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (planes, each) = (self.sites.len(), (SITES_IN_A_PIECE / self.plane_len()).max(1));
        (0..planes).step_by(each).map(move |first| first..planes.min(first + each))
    }

    fn cell_strides(&self) -> [isize; 3] {
        let [_, rows, row] = self.cells.map(|count| count as isize + 2);
        [rows * row, row, 1]
    }

    /// Where a link cell is within any plane. Ghosts are at -1 and at `cells`.
    pub fn cell_index(&self, cell: Point) -> usize {
        let [slab, row, _] = self.cell_strides();
        ((cell[0] + 1) as isize * slab + (cell[1] + 1) as isize * row + (cell[2] + 1) as isize) as usize
    }

    fn axis_offset(&self, axis: usize, coordinate: i32) -> isize {
        let period = self.period()[axis];
        let planes: i32 = self.phases()[axis + 1..].iter().product();
        let plane = coordinate.rem_euclid(period) / self.lattice.packing()[axis] * planes;
        plane as isize * self.plane_len() as isize
            + coordinate.div_euclid(period) as isize * self.cell_strides()[axis]
    }

    /// From a link cell's index to the site at `point` from that cell's corner.
    pub fn offset(&self, point: Point) -> isize {
        let entry =
            |axis: usize| self.offsets[axis * self.offsets.len() / 3 + (point[axis] + MARGIN) as usize];
        (entry(0) + entry(1) + entry(2)) as isize
    }

    /// Visits every copy of the site at `point` from the corner of `cell`: itself and its ghosts.
    pub fn for_each_image(&self, cell: Point, point: Point, mut visit: impl FnMut(usize)) {
        let (period, offset, mut first) = (self.period(), self.offset(point), cell);
        // The cells, ghosts' ghosts among them, from which `point` leads to a copy.
        let mut last = self.cells;
        for axis in 0..3 {
            let shift = i32::from(point[axis] >= period[axis]) - i32::from(point[axis] < 0);
            last[axis] -= shift;
            while first[axis] - self.cells[axis] >= -1 - shift {
                first[axis] -= self.cells[axis];
            }
        }
        let mut at = first;
        while at[0] <= last[0] {
            visit(self.cell_index(at).wrapping_add_signed(offset));
            // An odometer, whose wheels move a whole lattice at a time.
            at[2] += self.cells[2];
            for axis in [2, 1] {
                if at[axis] > last[axis] {
                    at[axis] = first[axis];
                    at[axis - 1] += self.cells[axis - 1];
                }
            }
        }
    }

    /// Appends the species of some slabs to `padded`, inside their ghosts along y and z.
    pub fn add_ghosts(&self, slabs: &[u8], padded: &mut Vec<i16>) {
        let [_, ny, nz] = self.cells.map(|count| count as usize);
        for (slab, y) in slabs.chunks(ny * nz).flat_map(|slab| (0..ny + 2).map(move |y| (slab, y))) {
            let row = &slab[(y + ny - 1) % ny * nz..][..nz];
            padded.push(row[nz - 1].into());
            padded.extend(row.iter().map(|&species| i16::from(species)));
            padded.push(row[0].into());
        }
    }

    /// Appends the species of some planes to `atoms`, without any of their ghosts.
    pub fn strip_ghosts(&self, padded: &[i16], atoms: &mut Vec<u8>) {
        let [nx, ny, nz] = self.cells;
        for plane in padded.chunks_exact(self.plane_len()) {
            for row in points([nx, ny, 1]) {
                atoms.extend(
                    plane[self.cell_index(row)..][..nz as usize].iter().map(|&species| species as u8),
                );
            }
        }
    }

    /// Every site's grid point, in the order of storage.
    pub fn positions(&self) -> impl Iterator<Item = Point> {
        let period = self.period();
        self.sites.iter().flat_map(move |&site| {
            points(self.cells).map(move |cell| [0, 1, 2].map(|axis| cell[axis] * period[axis] + site[axis]))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn link_cells_are_the_smallest_that_tile_each_edge() {
        let layout = Layout::new(&Potential::example(), [8, 9, 7]).unwrap();
        assert_eq!((layout.link, layout.cells, layout.atoms()), ([2, 3, 7], [4, 3, 1], 4 * 8 * 9 * 7));
    }

    #[test]
    fn a_large_prime_edge_is_refused_with_a_size_that_works() {
        let error = Layout::new(&Potential::example(), [631; 3]).unwrap_err().to_string();
        assert!(error.contains("632x632x632 would do"), "{error}");
    }

    #[test]
    fn a_site_and_its_images_are_what_padding_copies() {
        let layout = Layout::new(&Potential::example(), [2, 4, 6]).unwrap();
        let (atoms, mut padded): (Vec<u8>, _) = ((0..192).collect(), Vec::new());
        // With one link cell along x, a plane is its own two ghosts.
        atoms.chunks(layout.link_cells()).for_each(|plane| layout.add_ghosts(&plane.repeat(3), &mut padded));
        for (cell, point) in [([0, 0, 0], [-1, 0, -1]), ([0, 1, 2], [4, 4, 4]), ([0, 1, 1], [1, 1, 0])] {
            let site = padded[layout.cell_index(cell).wrapping_add_signed(layout.offset(point))];
            let copies: Vec<usize> = (0..padded.len()).filter(|&index| padded[index] == site).collect();
            let mut images = Vec::new();
            layout.for_each_image(cell, point, |image| images.push(image));
            assert_eq!(images, copies);
        }
    }

    #[test]
    fn offsets_are_right_past_32_bits() {
        let layout = Layout::new(&Potential::example(), [1200; 3]).unwrap();
        assert_eq!(layout.offset([3, 3, 2]), 31 * 602_isize.pow(3));
    }
}
