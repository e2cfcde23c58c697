//! Nothing that was acknowledged is lost: not to other processes, kills, a full disk or damage.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Instant;

use ascend_tune::{Database, Record};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::support::*;

fn batch(numbers: impl IntoIterator<Item = i64>) -> Vec<Value> {
    numbers.into_iter().map(numbered).collect()
}

#[test]
fn sixteen_writers_and_sixteen_readers_lose_nothing_from_an_empty_start() {
    const EACH: i64 = 5;
    let (scratch, writing) = (&Scratch::new(), &AtomicUsize::new(16));
    let silent = |ran: Ran| assert_eq!((ran.status, ran.stderr.as_str()), (0, ""));
    thread::scope(|scope| {
        for process in 0..16 {
            scope.spawn(move || {
                let runs: Vec<Ran> = (1..=EACH)
                    .map(|step| {
                        // All of them also write one and the same key.
                        scratch.write(&format!("{process}.json"), &batch([process * EACH + step, 1000]));
                        scratch.run(&format!("import {process}.json"))
                    })
                    .collect();
                writing.fetch_sub(1, Ordering::Relaxed);
                runs.into_iter().for_each(silent);
            });
            scope.spawn(move || {
                let mut seen = 0;
                for _ in (0..20).take_while(|round| *round == 0 || writing.load(Ordering::Relaxed) > 0) {
                    silent(scratch.run("best SCALE -d 910b -s 1000x4096"));
                    let count = scratch.numbers().len();
                    assert!(count >= seen, "a reader saw {seen} records, then {count}");
                    seen = count;
                }
            });
        }
    });
    assert_eq!(scratch.numbers(), (1..=16 * EACH).chain([1000]).collect::<Vec<_>>());
}

#[test]
fn sixteen_processes_tune_or_look_up_one_kernel_on_an_empty_database() {
    let scratch = &Scratch::new();
    let line = |process: i64| match process % 4 {
        // Two of the sweeps share each shape.
        0 => format!("sweep SCALE -d 910b -s {}x512 --budget 1 -j 1", process / 8 + 1),
        _ => "best SCALE -d 910b -s 1x512".to_owned(),
    };
    thread::scope(|scope| {
        for process in 0..16 {
            scope.spawn(move || {
                assert!(!scratch.run_with_python(&line(process)).ok().stderr.contains("warning"))
            });
        }
    });
    assert_eq!(scratch.numbers(), [1, 2]);
}

#[test]
fn every_acknowledged_import_outlives_two_hundred_kills_and_none_is_half_done() {
    let (scratch, mut rng) = (Scratch::holding(&batch(1..=3)), ChaCha8Rng::seed_from_u64(7));
    let started = Instant::now();
    scratch.import(&batch(4..=6)).ok();
    let mut usual = started.elapsed();
    let (mut acknowledged, mut kills, mut first) = (BTreeSet::from_iter(1..=6), 0, 7);
    while kills < 200 {
        scratch.write("next.json", &batch(first..first + 3));
        let mut child = scratch.command("import next.json").spawn().unwrap();
        thread::sleep(usual.mul_f64(rng.random_range(0.0..1.5)));
        child.kill().unwrap();
        let ran = Ran::from(child.wait_with_output().unwrap());
        assert!(!ran.stderr.contains("error"), "{}", ran.stderr);
        // Follows the length of a write, so that kills land all through it however busy the machine is.
        if ran.status == 0 {
            acknowledged.extend(first..first + 3);
            usual = usual.mul_f64(0.9);
        } else {
            kills += 1;
            usual = usual.mul_f64(1.05);
        }
        first += 3;
    }
    let stored = BTreeSet::from_iter(scratch.numbers());
    assert!(acknowledged.len() > 60 && stored.is_superset(&acknowledged));
    assert!(stored.iter().all(|number| (1..=3).all(|step| stored.contains(&((number - 1) / 3 * 3 + step)))));
    assert_eq!(scratch.run("records repair --json").ok().json()["records"], stored.len());
    assert!(!scratch.path("db/damaged-1").exists(), "a kill was taken for damage");
}

#[test]
fn a_forked_child_of_a_writer_can_write_too() {
    let scratch = Scratch::new();
    let db = Database::at(Some(&scratch.path("db")));
    let [first, second]: [Record; 2] = [1, 2].map(|rows| serde_json::from_value(numbered(rows)).unwrap());
    db.store(&[first]).unwrap();
    let (mut command, in_child, stored) = (scratch.command("records repair"), db.clone(), second.clone());
    // SAFETY: the child allocates, which glibc allows after a fork, and takes no lock that another thread may hold.
    unsafe {
        command.pre_exec(move || in_child.store(std::slice::from_ref(&stored)).map_err(std::io::Error::other))
    };
    assert_eq!(Ran::from(command.output().unwrap()).ok().stderr, "", "sled's lag was taken for damage");
    fs::remove_file(scratch.path("db/records.snapshot")).unwrap();
    assert_eq!(scratch.numbers(), [1, 2]);
    assert_eq!(db.record(&second.key).unwrap(), Some(second));
}

#[test]
fn a_modelled_result_never_replaces_a_measured_one_and_a_new_measurement_does() {
    let scratch = Scratch::new();
    let db = Database::at(Some(&scratch.path("db")));
    for (changes, time_us) in [(measured(500.0), 500.0), (json!({}), 500.0), (measured(600.0), 600.0)] {
        db.store(&[serde_json::from_value(record(1, 1, 256, changes)).unwrap()]).unwrap();
        assert_eq!(db.records().unwrap()[0].time_us, time_us);
    }
}

/// Runs a script, in which `$0` is the binary.
fn shell(scratch: &Scratch, launcher: &[&str], script: &str) -> Ran {
    let mut command = Command::new(launcher[0]);
    command.args(&launcher[1..]).args(["-c", script, BINARY]).current_dir(scratch.path(""));
    command.output().unwrap().into()
}

#[test]
fn a_write_that_runs_out_of_room_fails_and_changes_nothing() {
    let mut refusals = 0;
    for blocks in [0, 1, 16, 64, 256, 600, 1100, 8192] {
        let scratch = Scratch::holding(&batch(1..=20));
        scratch.write("more.json", &batch(21..=300));
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" import more.json --db db");
        let ran = shell(&scratch, &["sh"], &script);
        if ran.status != 0 {
            ran.fails(1, "The stored records are unchanged");
            assert_eq!(scratch.numbers().len(), 20);
            refusals += 1;
        }
        scratch.run("import more.json").ok();
        assert_eq!(scratch.numbers().len(), 300);
    }
    assert!((4..8).contains(&refusals), "{refusals}");
}

#[test]
fn a_full_disk_fails_the_write_and_still_serves_lookups() {
    let scratch = Scratch::holding(&batch(1..=20));
    scratch.write("more.json", &batch(21..=300));
    let private = ["unshare", "--map-root-user", "--mount", "sh"];
    let mount = "mkdir -p disk && mount -t tmpfs -o size=4m tmpfs disk";
    if Command::new("unshare").arg("-V").output().is_err() || shell(&scratch, &private, mount).status != 0 {
        return eprintln!("skipped: this system lets no process mount a disk of its own");
    }
    let script = format!(
        "{mount} && cp -r db disk/db || exit 9; export ASCEND_TUNE_DB=disk/db; cat /dev/zero > disk/filler
         \"$0\" import more.json && exit 8; \"$0\" export -o full.json || exit 7
         rm disk/filler; \"$0\" import more.json && \"$0\" export -o freed.json"
    );
    assert!(shell(&scratch, &private, &script).ok().stderr.contains("free some space"));
    let count =
        |file| scratch.run(&format!("export --db {file}")).json()["records"].as_array().unwrap().len();
    assert_eq!((count("full.json"), count("freed.json")), (20, 300));
}

fn damage(path: &Path, rng: &mut ChaCha8Rng) {
    let mut bytes = fs::read(path).unwrap();
    let place = rng.random_range(0..bytes.iter().rposition(|&byte| byte != 0).unwrap());
    match rng.random_range(0..8) {
        0 => return fs::remove_file(path).unwrap(),
        1 => bytes.clear(),
        2..5 => bytes.truncate(place),
        _ => bytes[place] ^= 1 << rng.random_range(0..8),
    }
    fs::write(path, bytes).unwrap();
}

#[test]
fn a_damaged_snapshot_is_noticed_kept_aside_and_recovered() {
    let (whole, mut rng) = (Scratch::holding(&batch(1..=12)), ChaCha8Rng::seed_from_u64(1));
    for _ in 0..30 {
        let scratch = Scratch::new();
        copy_folder(&whole.path("db"), &scratch.path("db"));
        damage(&scratch.path("db/records.snapshot"), &mut rng);
        let remains = fs::read(scratch.path("db/records.snapshot")).unwrap_or_default();
        assert!(Database::at(Some(&scratch.path("db"))).records().is_err());
        let export = scratch.run("export").ok();
        assert!(export.stderr.contains("12 records were recovered"), "{}", export.stderr);
        assert_eq!(export.stdout, whole.run("export").stdout);
        assert_eq!(fs::read(scratch.path("db/damaged-1/records.snapshot")).unwrap(), remains);
    }
}

#[test]
fn a_damaged_sled_is_rebuilt_well_enough_to_restore_the_snapshot() {
    let (whole, mut rng) = (Scratch::holding(&batch(1..=12)), ChaCha8Rng::seed_from_u64(2));
    whole.import(&batch(13..=15)).ok();
    let mut noticed = 0;
    for _ in 0..30 {
        let scratch = Scratch::new();
        copy_folder(&whole.path("db"), &scratch.path("db"));
        let files: Vec<_> = contents(&scratch.path("db/sled")).into_keys().collect();
        damage(&files[rng.random_range(0..files.len())], &mut rng);
        let warned = scratch.import(&batch([16])).ok().stderr.contains("All 15 records are safe");
        assert_eq!(warned, scratch.path("db/damaged-1/sled").exists());
        noticed += usize::from(warned);
        fs::remove_file(scratch.path("db/records.snapshot")).unwrap();
        assert_eq!(scratch.numbers(), (1..=16).collect::<Vec<_>>());
    }
    assert!(noticed >= 10, "{noticed}");
}

#[test]
fn with_both_copies_damaged_the_intact_records_are_saved_and_the_loss_is_told() {
    let scratch = Scratch::holding(&batch(1..=12));
    let snapshot = fs::read(scratch.path("db/records.snapshot")).unwrap();
    fs::write(scratch.path("db/records.snapshot"), &snapshot[..snapshot.len() - 10]).unwrap();
    fs::remove_dir_all(scratch.path("db/sled")).unwrap();
    scratch.run("best SCALE -d 910b -s 1x4096").fails(1, "records repair");
    assert!(scratch.run("records repair").stderr.contains("records may be lost: 11 were recovered"));
    assert_eq!(scratch.numbers().len(), 11);
    let again = scratch.run("records repair").ok().stdout;
    assert!(again.contains("may have been lost") && !again.contains("agree"), "{again}");
    assert!(scratch.run("records list").ok().stderr.contains("may have been lost"));
    fs::remove_dir_all(scratch.path("db/damaged-1")).unwrap();
    assert!(scratch.run("records repair").ok().stdout.contains("both copies agree"));
}

/// The numbers of the records whose lines stand whole in any file of a database.
fn intact(before: &Path, after: &Path) -> BTreeSet<i64> {
    let text = |folder: &Path| {
        String::from_utf8_lossy(&contents(folder).into_values().collect::<Vec<_>>().concat()).into_owned()
    };
    let (snapshot, remains) = (fs::read(before.join("records.snapshot")).unwrap(), text(after));
    let number = |line: &str| serde_json::from_str::<Value>(line.get(9..)?).ok()?["shape"]["rows"].as_i64();
    String::from_utf8_lossy(&snapshot)
        .lines()
        .filter(|line| remains.contains(line))
        .filter_map(number)
        .collect()
}

#[test]
fn after_any_pair_of_faults_every_intact_record_is_kept_and_any_loss_is_told() {
    let (current, released) = (Scratch::holding(&batch(1..=8)), Scratch::new());
    (9..=12).for_each(|number| drop(current.import(&batch([number])).ok()));
    copy_folder(&Path::new(FIXTURES).join("v1-folder"), &released.path("db"));
    let (mut rng, mut losses) = (ChaCha8Rng::seed_from_u64(3), 0);
    for whole in [current, released].iter().cycle().take(60) {
        let scratch = Scratch::new();
        copy_folder(&whole.path("db"), &scratch.path("db"));
        let mut others: Vec<_> = contents(&scratch.path("db")).into_iter().collect();
        others.retain(|(path, bytes)| !path.ends_with("records.snapshot") && !bytes.is_empty());
        let second = &others[rng.random_range(0..others.len())].0;
        damage(&scratch.path("db/records.snapshot"), &mut rng);
        damage(second, &mut rng);
        let intact = intact(&whole.path("db"), &scratch.path("db"));

        let repair = scratch.run("records repair").ok();
        let kept = BTreeSet::from_iter(scratch.numbers());
        assert!(kept.is_superset(&intact), "{second:?}: {kept:?} of {intact:?}");
        if kept.len() < 12 {
            assert!(repair.stderr.contains("may be lost") && !repair.stdout.contains("agree"), "{second:?}");
            losses += 1;
        }
        assert_eq!(scratch.import(&batch([13])).ok().stderr, "");
    }
    assert!((1..30).contains(&losses), "{losses}");
}

#[test]
fn recovery_keeps_the_newest_of_a_key_and_does_not_bring_back_what_was_removed() {
    let scratch = Scratch::holding(&batch(1..=3));
    scratch.import(&[record(1, 4096, 512, measured(5.0))]).ok();
    scratch.run("records remove --shape rows=2").ok();
    let before = scratch.records();
    fs::remove_file(scratch.path("db/records.snapshot")).unwrap();
    assert!(scratch.run("records repair").ok().stderr.contains("All 2 records were recovered"));
    assert_eq!(scratch.records(), before);
}

#[test]
fn a_write_appends_until_the_log_is_folded_into_the_index() {
    let (scratch, snapshot) = (Scratch::holding(&batch(1..=300)), "db/records.snapshot");
    let before = fs::read(scratch.path(snapshot)).unwrap();
    scratch.import(&[record(7, 4096, 512, measured(5.0))]).ok();
    let after = fs::read(scratch.path(snapshot)).unwrap();
    assert!(after[512..].starts_with(&before[512..]) && after.len() < before.len() + 1000);
    scratch.run("records remove --shape rows=8").ok();
    scratch.import(&batch(301..=500)).ok();
    assert!(!fs::read(scratch.path(snapshot)).unwrap()[512..].starts_with(&before[512..]));
    assert_eq!(scratch.numbers(), (1..=500).filter(|number| *number != 8).collect::<Vec<_>>());
    assert_eq!(scratch.best("-d 910b -s 7x4096")["time_us"], 5.0);
    assert_eq!(scratch.run("records repair").ok().stderr, "");
}

#[test]
fn listing_one_record_reads_no_other() {
    let scratch = Scratch::holding(&batch(1..=300));
    let mut bytes = fs::read(scratch.path("db/records.snapshot")).unwrap();
    *bytes.iter_mut().nth_back(20).unwrap() ^= 1;
    fs::write(scratch.path("db/records.snapshot"), bytes).unwrap();
    let one = scratch.run("records list --shape rows=5 --json").ok();
    assert_eq!((one.json()["records"].clone(), one.stderr.as_str()), (json!([numbered(5)]), ""));
    assert!(scratch.run("records list").ok().stderr.contains("All 300 records were recovered"));
}

#[test]
fn a_database_of_each_version_opens_whole_and_takes_writes() {
    for fixture in ["v1-folder", "v2-folder"] {
        let scratch = Scratch::new();
        copy_folder(&Path::new(FIXTURES).join(fixture), &scratch.path("db"));
        let before = scratch.records();
        assert_eq!(scratch.numbers(), (1..=12).collect::<Vec<_>>());
        assert_eq!(scratch.import(&batch([13])).ok().stderr, "");
        fs::remove_file(scratch.path("db/records.snapshot")).unwrap();
        let mut after = scratch.records();
        after.retain(|record| *record != numbered(13));
        assert_eq!(after, before);
    }
}

#[test]
fn version_1_of_each_format_still_reads() {
    let (scratch, export) =
        (Scratch::new(), fs::read_to_string(format!("{FIXTURES}/v1/export.json")).unwrap());
    copy_folder(&Path::new(FIXTURES).join("v1"), &scratch.path("v1"));
    assert_eq!(scratch.run("export --db v1").ok().stdout, export);
    assert_eq!(scratch.run("export --db v1/export.json").ok().stdout, export);
    let cache = scratch.run("export --db v1 --format kernel-tuner --device 910b").ok().json();
    assert_eq!(cache["cache"]["65536,True"]["time"], "CompilationFailedConfig", "it comes from the trials");
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let scratch = Scratch::holding(&batch([1]));
    let header = json!({"format": "ascend-tune snapshot", "version": 3}).to_string();
    fs::write(
        scratch.path("db/records.snapshot"),
        format!("{:08x} {header}\n", crc32fast::hash(header.as_bytes())),
    )
    .unwrap();
    let before = contents(&scratch.path("db"));
    for line in ["export", "import import.json", "records repair", "best SCALE -d 910b"] {
        scratch.run(line).fails(2, "format version 3, and this ascend-tune reads up to 2");
    }
    assert_eq!(contents(&scratch.path("db")), before);
    fs::write(scratch.path("new.json"), r#"{"records": [{"shape": "of things to come"}], "version": 2}"#)
        .unwrap();
    scratch.run("import new.json --db other").fails(2, "upgrade ascend-tune");
}
