//! The three cubic lattices, on a grid on which every site has whole coordinates.

use serde::{Deserialize, Serialize};

/// A grid point, or the way from one to another.
pub(super) type Point = [i32; 3];

/// Further shells would reach past the one layer of ghosts.
pub(super) const MAX_SHELLS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Lattice {
    Sc,
    Bcc,
    Fcc,
}

impl Lattice {
    pub(super) const ALL: [Self; 3] = [Self::Fcc, Self::Bcc, Self::Sc];

    pub fn name(self) -> &'static str {
        match self {
            Self::Sc => "sc",
            Self::Bcc => "bcc",
            Self::Fcc => "fcc",
        }
    }

    /// Grid points along a unit cell's edge.
    pub(super) fn divisions(self) -> i32 {
        if self == Self::Sc { 1 } else { 2 }
    }

    /// For each axis, the step between sites once the axes before it are fixed.
    pub(super) fn packing(self) -> Point {
        match self {
            Self::Sc => [1, 1, 1],
            Self::Bcc => [1, 2, 2],
            Self::Fcc => [1, 1, 2],
        }
    }

    pub(super) fn has_site(self, [x, y, z]: Point) -> bool {
        match self {
            Self::Sc => true,
            Self::Bcc => (x + y) % 2 == 0 && (x + z) % 2 == 0,
            Self::Fcc => (x + y + z) % 2 == 0,
        }
    }

    /// The ways to the neighbours in a shell; the nearest is shell 0.
    pub(super) fn shell(self, index: usize) -> Vec<Point> {
        let squared_length = match self {
            Self::Sc => [1, 2, 3],
            Self::Bcc => [3, 4, 8],
            Self::Fcc => [2, 4, 6],
        }[index];
        let cube = points([5; 3]).map(|point| plus(point, [-2; 3]));
        cube.filter(|way| way.iter().map(|c| c * c).sum::<i32>() == squared_length).collect()
    }
}

pub(super) fn plus(a: Point, b: Point) -> Point {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
}

/// The points of a box, with z running fastest.
pub(super) fn points([nx, ny, nz]: Point) -> impl Iterator<Item = Point> {
    (0..nx).flat_map(move |x| (0..ny).flat_map(move |y| (0..nz).map(move |z| [x, y, z])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shells_have_the_textbook_coordination_numbers() {
        for (lattice, expected) in Lattice::ALL.into_iter().zip([[12, 6, 24], [8, 6, 12], [6, 12, 8]]) {
            let shells = [0, 1, 2].map(|index| lattice.shell(index));
            assert_eq!(shells.each_ref().map(Vec::len), expected);
            assert!(shells.concat().into_iter().all(|way| lattice.has_site(way)));
        }
    }
}
