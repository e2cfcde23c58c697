use crate::common::{Sandbox, repository};
use crate::{of_each_rank, projected};

/// A BCC alloy, whose 16 planes make the shortest step.
pub fn ising() -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::copy(repository("examples/smc/bcc-ising.toml"), sandbox.path("ising.toml")).unwrap();
    sandbox
}

/// With 13 link cells along x, ranks have unequal shares, and each of two has an interior. `tests/smc` holds one
/// rank to the same host.
#[test]
fn a_run_handed_from_one_number_of_ranks_to_another_makes_the_hosts_swaps() {
    let sandbox = ising();
    let setup = "--potential ising.toml --size 26x4x6 -T 6 --steps 2 --equilibrate 0 --seed 5";
    for file in ["host", "ranks"] {
        sandbox.json(&format!("run smc -d cpu {setup} --stop-after 0 --checkpoint {file}"));
    }
    for (ranks, cells, blocks) in [(2, &[6, 7][..], 3), (4, &[3, 3, 3, 4], 1)] {
        let step = |file: &str| format!("run smc --resume {file} --stop-after 1 --xyz {file}.xyz");
        let host = sandbox.json(&format!("{} -d cpu", step("host")));
        let run = sandbox.json_on(ranks, &format!("{} -d 910b --set BLOCK_Y=2", step("ranks")));
        for pair in [["host", "ranks"], ["host.xyz", "ranks.xyz"]] {
            let [wanted, found] = pair.map(|name| std::fs::read(sandbox.path(name)).unwrap());
            assert!(wanted == found, "{pair:?} differ on {ranks} ranks");
        }
        assert!(run["ranks"] == ranks && run["results"] == host["results"]);
        // After each of 16 mini-steps, four slabs of (2 + 2) x (3 + 2) INT16s.
        assert_eq!(of_each_rank(&run, "bytes_sent"), vec![16 * 4 * (4 * 5) * 2; ranks]);
        // A slab of each plane, ghost or not, in INT16, and an FP32 for each atom; then the smaller tables.
        for (peak, cells) in of_each_rank(&run, "peak_device_bytes").into_iter().zip(cells) {
            let own = 16 * ((cells + 2 * blocks) * (4 * 5) * 2 + cells * (2 * 3) * 4);
            assert!((own..2 * own).contains(&peak), "{peak} for {own}");
        }
    }
}

#[test]
fn the_projection_sends_the_faces_of_a_growing_cube() {
    let rows = projected("run smc -d 910c");
    // 1.28e11 atoms are 1587 link cells of 32 along each edge.
    assert_eq!(rows[7]["bytes_sent"], 32.0 * 4.0 * 1589.0 * 1589.0 * 2.0);
    let gain = rows[7]["rate"].as_f64().unwrap() / rows[0]["rate"].as_f64().unwrap();
    assert!(rows[0]["bytes_sent"] == 0.0 && (100.0..140.0).contains(&gain), "{gain}");
}
