//! An Ascend card's power, as `npu-smi` prints it. There is no running total, so readings are summed over time.

use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

pub const SHORTEST_LOAD: Duration = Duration::from_secs(1);
/// Between readings: short at first, for short runs, and longer as each comes to matter less.
const PAUSES: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(1)];
/// A failing card can leave `npu-smi` waiting for ever.
const ANSWER_LIMIT: Duration = Duration::from_secs(10);
/// The second is that of older drivers.
const POWER_FIELDS: [&str; 2] = ["NPU Real-time Power(W)", "Power Dissipation(W)"];

/// By its `NPU ID`. The two dies of a 910C are one card, with one reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Card(pub u32);

impl Card {
    pub fn open(devices: &[usize]) -> Result<Vec<Self>, String> {
        let (map, visible) = (npu_smi(&["info", "-m"])?, std::env::var("ASCEND_RT_VISIBLE_DEVICES").ok());
        let find = |index: &usize| {
            card_of(&map, visible.as_deref(), *index)
                .ok_or(format!("`npu-smi info -m` does not list device {index}"))
        };
        let mut cards = devices.iter().map(find).collect::<Result<Vec<_>, _>>()?;
        cards.sort();
        cards.dedup();
        cards.first().map(|card| card.watts()).transpose()?;
        Ok(cards)
    }

    fn watts(self) -> Result<f64, String> {
        let answer = npu_smi(&["info", "-t", "power", "-i", &self.0.to_string()])?;
        power_in(&answer).ok_or(format!("`npu-smi info -t power -i {}` gives no power", self.0))
    }

    /// Takes readings until the log is dropped.
    pub fn log(self) -> Log {
        let (stop, stopped) = channel();
        let log = Log { readings: Arc::default(), _stop: stop };
        let (readings, began) = (Arc::clone(&log.readings), Instant::now());
        std::thread::spawn(move || {
            loop {
                let asked = Instant::now();
                let reading = self.watts().map(|watts| (asked + asked.elapsed() / 2, watts));
                readings.lock().unwrap_or_else(PoisonError::into_inner).extend(reading);
                let pause = (began.elapsed() / 20).clamp(PAUSES[0], PAUSES[1]);
                if stopped.recv_timeout(pause) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
            }
        });
        log
    }
}

pub struct Log {
    readings: Arc<Mutex<Vec<(Instant, f64)>>>,
    _stop: Sender<()>,
}

impl Log {
    /// By the trapezium rule, with the longest time that passed with no reading.
    pub fn joules(&self, from: Instant, to: Instant) -> Option<(f64, Duration)> {
        let readings = self.readings.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut previous, last) = ((from, readings.first()?.1), (to, readings.last()?.1));
        let (mut joules, mut silence) = (0.0, Duration::ZERO);
        for &(at, watts) in readings.iter().chain([&last]) {
            let gap = at.saturating_duration_since(previous.0);
            joules += gap.as_secs_f64() * (watts + previous.1) / 2.0;
            (previous, silence) = ((at, watts), silence.max(gap));
        }
        Some((joules, silence))
    }

    /// The mean of the readings since then, if there are two or more.
    pub fn watts_since(&self, since: Instant) -> Option<f64> {
        let readings = self.readings.lock().unwrap_or_else(PoisonError::into_inner);
        let watts: Vec<f64> =
            readings.iter().filter(|(at, _)| *at >= since).map(|(_, watts)| *watts).collect();
        (watts.len() >= 2).then(|| watts.iter().sum::<f64>() / watts.len() as f64)
    }
}

fn npu_smi(arguments: &[&str]) -> Result<String, String> {
    let run = || -> std::io::Result<String> {
        let (mut output, began) = (tempfile::tempfile()?, Instant::now());
        let mut command = Command::new("npu-smi");
        command.args(arguments).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(Stdio::null());
        let mut child = command.spawn()?;
        while child.try_wait()?.is_none() {
            if began.elapsed() > ANSWER_LIMIT {
                child.kill()?;
                // Inside the driver it may outlast even that.
                std::thread::spawn(move || child.wait());
                return Err(std::io::ErrorKind::TimedOut.into());
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        let mut bytes = Vec::new();
        output.rewind()?;
        output.read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    run().map_err(|error| format!("`npu-smi` does not run: {error}"))
}

/// `map` has a header, and rows that start with the `NPU ID`. `visible` lists logic IDs.
fn card_of(map: &str, visible: Option<&str>, index: usize) -> Option<Card> {
    let logic_id: usize = match visible.filter(|list| !list.trim().is_empty()) {
        Some(list) => list.split(',').nth(index)?.trim().parse().ok()?,
        None => index,
    };
    // Every heading before that one ends in `ID`. A 950 lacks it, and its `NPU ID` is the logic ID.
    let header = map.lines().find(|line| line.contains("NPU ID"))?;
    let column = header.split_once("Chip Logic ID").map_or(0, |(before, _)| before.matches("ID").count());
    map.lines().find_map(|row| {
        let cell = |column| row.split_whitespace().nth(column);
        (cell(column)?.parse() == Ok(logic_id)).then_some(Card(cell(0)?.parse().ok()?))
    })
}

/// A card's power stands under its first chip. A virtual NPU has `NA` or zero.
fn power_in(answer: &str) -> Option<f64> {
    let fields = answer.lines().filter_map(|line| line.split_once(':'));
    let mut powers = fields.filter(|(name, _)| POWER_FIELDS.contains(&name.trim()));
    powers.find_map(|(_, value)| {
        value.trim().parse().ok().filter(|watts: &f64| watts.is_normal() && *watts > 0.0)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_is_traced_through_its_logic_id_to_its_card() {
        let map = "\tNPU ID   Chip ID   Chip Logic ID   Chip Phy-ID   Chip Name
            \t-1  0  -  -  Mcu
            \t2   0  0  4  Ascend910
            \t2   1  1  5  Ascend910
            \t2   2  -  -  Mcu
            \t5   0  2  10 Ascend910";
        let cards = [0, 1, 2, 3].map(|index| card_of(map, None, index));
        assert_eq!(cards, [Some(Card(2)), Some(Card(2)), Some(Card(5)), None]);
        let cards = [0, 1, 2].map(|index| card_of(map, Some("1, 2"), index));
        assert_eq!(cards, [Some(Card(2)), Some(Card(5)), None]);
    }

    #[test]
    fn a_950_has_no_logic_id_but_its_npu_id() {
        let map = "\tNPU ID   Slot ID   Chip ID   Chip Phy-ID   Chip Name
            \t0  0  0  0  Ascend950DT
            \t1  1  0  1  Ascend950DT";
        assert_eq!([0, 1, 2].map(|index| card_of(map, None, index)), [Some(Card(0)), Some(Card(1)), None]);
    }

    #[test]
    fn only_a_positive_power_is_a_reading() {
        let answer = |field: &str| format!("\tNPU ID : 1\n\tChip Count : 1\n\n\t{field}\n\tChip ID : 0\n");
        assert_eq!(power_in(&answer("NPU Real-time Power(W)         : 93.4")), Some(93.4));
        assert_eq!(power_in(&answer("Power Dissipation(W)           : 42.9")), Some(42.9));
        for value in ["NA", "-", "0.0", "inf", ""] {
            assert_eq!(power_in(&answer(&format!("NPU Real-time Power(W) : {value}"))), None);
        }
    }

    #[test]
    fn readings_are_summed_over_the_time_between_them() {
        let began = Instant::now();
        let at = |seconds: u64| began + Duration::from_secs(seconds);
        let readings = vec![(at(1), 100.0), (at(2), 300.0), (at(5), 300.0)];
        let log = Log { readings: Arc::new(Mutex::new(readings)), _stop: channel().0 };
        assert_eq!(log.joules(began, at(6)), Some((100.0 + 200.0 + 900.0 + 300.0, Duration::from_secs(3))));
        assert_eq!([log.watts_since(at(2)), log.watts_since(at(3))], [Some(300.0), None]);
    }
}
