//! Nearest neighbours among points of a few dimensions: a k-d tree laid out in one array.

/// Scanning this many points is quicker than splitting them.
const LEAF: usize = 12;

pub struct Tree {
    width: usize,
    /// In the tree's order: each range has its median at its middle.
    points: Vec<f32>,
    /// Each point's place in the input, and for a median, the axis that it splits.
    nodes: Vec<(u32, u32)>,
}

impl Tree {
    /// `points` holds `width` coordinates for each.
    pub fn new(points: Vec<f32>, width: usize) -> Self {
        let mut nodes: Vec<(u32, u32)> = (0..(points.len() / width) as u32).map(|place| (place, 0)).collect();
        split(&mut nodes, &points, width);
        let ordered = nodes.iter().flat_map(|&(place, _)| &points[place as usize * width..][..width]);
        Self { width, points: ordered.copied().collect(), nodes }
    }

    /// Places in the input and distances, nearest first; of two as near, the earlier.
    pub fn nearest(&self, target: &[f32], count: usize) -> Vec<(usize, f32)> {
        let count = count.min(self.nodes.len());
        let mut found = Vec::with_capacity(count + 1);
        if count > 0 {
            self.search(0, self.nodes.len(), target, count, &mut found);
        }
        found.iter_mut().for_each(|(_, squared)| *squared = squared.sqrt());
        found
    }

    fn search(&self, start: usize, end: usize, target: &[f32], count: usize, found: &mut Vec<(usize, f32)>) {
        if end - start <= LEAF {
            return (start..end).for_each(|node| self.consider(node, target, count, found));
        }
        let middle = start + (end - start) / 2;
        let axis = self.nodes[middle].1 as usize;
        let gap = target[axis] - self.points[middle * self.width + axis];
        let (below, above) = ((start, middle), (middle + 1, end));
        let (near, far) = if gap < 0.0 { (below, above) } else { (above, below) };
        self.search(near.0, near.1, target, count, found);
        if found.len() < count || gap * gap <= found[count - 1].1 {
            self.consider(middle, target, count, found);
            self.search(far.0, far.1, target, count, found);
        }
    }

    fn consider(&self, node: usize, target: &[f32], count: usize, found: &mut Vec<(usize, f32)>) {
        let point = &self.points[node * self.width..][..self.width];
        let squared: f32 = point.iter().zip(target).map(|(a, b)| (a - b) * (a - b)).sum();
        if found.len() == count && squared > found[count - 1].1 {
            return;
        }
        let place = self.nodes[node].0 as usize;
        let rank = found.partition_point(|&(other, distance)| (distance, other) < (squared, place));
        found.insert(rank, (place, squared));
        found.truncate(count);
    }
}

fn split(nodes: &mut [(u32, u32)], points: &[f32], width: usize) {
    if nodes.len() <= LEAF {
        return;
    }
    let at = |place: u32, axis: usize| points[place as usize * width + axis];
    // A sample shows well enough which axis is widest.
    let spread = |axis: usize| {
        let sample = nodes.iter().step_by(nodes.len() / LEAF).map(|node| at(node.0, axis));
        let (least, most) = sample.fold((f32::MAX, f32::MIN), |(least, most), x| (least.min(x), most.max(x)));
        most - least
    };
    let axis =
        (0..width).map(|axis| (spread(axis), axis)).max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |w| w.1);
    let middle = nodes.len() / 2;
    let (below, median, above) =
        nodes.select_nth_unstable_by(middle, |a, b| at(a.0, axis).total_cmp(&at(b.0, axis)));
    median.1 = axis as u32;
    split(below, points, width);
    split(above, points, width);
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn the_tree_finds_what_a_scan_finds_ties_included() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        for size in [0, 1, 13, 700] {
            let points: Vec<f32> = (0..size * 3).map(|_| rng.random_range(0..9u8).into()).collect();
            let tree = Tree::new(points.clone(), 3);
            for _ in 0..50 {
                let target: Vec<f32> = (0..3).map(|_| rng.random_range(0..12u8).into()).collect();
                let distance =
                    |p: &[f32]| p.iter().zip(&target).map(|(a, b)| (a - b).powi(2)).sum::<f32>().sqrt();
                let mut scan: Vec<(usize, f32)> = points.chunks(3).map(distance).enumerate().collect();
                scan.sort_by(|a, b| a.1.total_cmp(&b.1));
                scan.truncate(8);
                assert_eq!(tree.nearest(&target, 8), scan);
            }
        }
    }
}
