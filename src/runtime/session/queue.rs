//! Transfers and launches that reach the device in one request, so that the host can work while it does.

use bytemuck::Pod;
use serde_json::json;

use super::{Buffer, Launch, Session, batch, same_size};
use crate::runtime::RuntimeError;

/// Work for [`Session::submit`], in the order that the device is to do it. Transfers go whole, so keep them small.
#[derive(Default)]
pub(crate) struct Queue {
    steps: Vec<Step>,
    uploaded: Vec<u8>,
    downloaded_bytes: usize,
}

enum Step {
    Launch(Vec<Launch>),
    Upload(Buffer),
    Download(Buffer),
    Copy { to: Buffer, source: Buffer },
}

impl Queue {
    pub fn launch(&mut self, launch: Launch) {
        match self.steps.last_mut() {
            Some(Step::Launch(launches)) => launches.push(launch),
            _ => self.steps.push(Step::Launch(vec![launch])),
        }
    }

    /// Unlike [`Session::upload`], this does not wait for the work ahead of it.
    pub fn upload<T: Pod>(&mut self, to: Buffer, data: &[T]) -> Result<(), RuntimeError> {
        same_size(to, size_of_val(data) as u64)?;
        self.steps.push(Step::Upload(to));
        self.uploaded.extend_from_slice(bytemuck::cast_slice(data));
        Ok(())
    }

    pub fn download(&mut self, source: Buffer) -> Result<(), RuntimeError> {
        self.downloaded_bytes += (source.len * source.dtype.size()) as usize;
        self.steps.push(Step::Download(source));
        Ok(())
    }

    pub fn copy(&mut self, to: Buffer, source: Buffer) -> Result<(), RuntimeError> {
        same_size(to, source.len * source.dtype.size())?;
        self.steps.push(Step::Copy { to, source });
        Ok(())
    }
}

impl Session {
    /// Empties `queue` onto the device, and gives its downloads end to end. It returns as soon as they have
    /// arrived: what was queued behind them is still running.
    pub(crate) fn submit<T: Pod>(&mut self, queue: &mut Queue) -> Result<Vec<T>, RuntimeError> {
        let Queue { steps, uploaded, downloaded_bytes } = std::mem::take(queue);
        let mut data = vec![T::zeroed(); downloaded_bytes.div_ceil(size_of::<T>().max(1))];
        let downloaded = &mut bytemuck::cast_slice_mut(&mut data)[..downloaded_bytes];
        if self.simulated.is_some() || steps.is_empty() {
            self.step_by_step(&steps, &uploaded, downloaded)?;
            return Ok(data);
        }
        let described = |step: &Step| {
            Ok(match step {
                Step::Launch(launches) => json!({"launch": batch(launches)?}),
                Step::Upload(to) => json!({"upload": to}),
                Step::Download(source) => json!({"download": source}),
                Step::Copy { to, source } => json!({"copy": {"to": to, "source": source}}),
            })
        };
        let mut request = json!({"op": "submit"});
        request["steps"] = steps.iter().map(described).collect::<Result<_, RuntimeError>>()?;
        self.post(request, &uploaded, downloaded).map(|()| data)
    }

    fn step_by_step(
        &mut self,
        steps: &[Step],
        mut uploaded: &[u8],
        mut downloaded: &mut [u8],
    ) -> Result<(), RuntimeError> {
        let bytes = |buffer: &Buffer| ..(buffer.len * buffer.dtype.size()) as usize;
        steps.iter().try_for_each(|step| match step {
            Step::Launch(launches) => self.launch(launches),
            Step::Upload(to) => self.upload(*to, uploaded.split_off(bytes(to)).unwrap_or_default()),
            Step::Download(source) => {
                let place = downloaded.split_off_mut(bytes(source)).unwrap_or_default();
                self.download(*source).map(|data: Vec<u8>| place.copy_from_slice(&data))
            }
            Step::Copy { to, source } => self.copy(*to, *source),
        })
    }
}
