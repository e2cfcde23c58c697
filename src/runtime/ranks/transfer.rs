//! Device buffers on their way between ranks.

use serde_json::json;

use super::Group;
use crate::runtime::{Buffer, RuntimeError, Session};

/// It starts after the launches before it, and overlaps those that follow. Until [`Session::wait`], nothing may
/// write a buffer that it sends, or touch one that it receives.
#[derive(Debug)]
#[must_use = "a transfer has ended only once it is waited for"]
pub(crate) struct Transfer(Option<(u64, Vec<Buffer>)>);

impl Session {
    pub(crate) fn start_broadcast(
        &mut self,
        group: &Group,
        root: usize,
        buffer: Buffer,
    ) -> Result<Transfer, RuntimeError> {
        group.check(root)?;
        if group.size == 1 || buffer.is_empty() {
            return Ok(Transfer(None));
        }
        let (sent, received) =
            if root == group.rank { (vec![buffer], vec![]) } else { (vec![], vec![buffer]) };
        self.start(
            json!({"op": "start_broadcast", "group": group.id, "root": root, "view": buffer}),
            sent,
            received,
        )
    }

    /// Sends buffers to ranks and receives others. What one rank sends another is received in the same order.
    pub(crate) fn start_exchange(
        &mut self,
        group: &Group,
        sends: &[(usize, Buffer)],
        receives: &[(usize, Buffer)],
    ) -> Result<Transfer, RuntimeError> {
        sends.iter().chain(receives).try_for_each(|(peer, _)| group.check(*peer))?;
        let [(kept, sends), (places, receives)] = [sends, receives].map(|messages| {
            let messages = messages.iter().copied().filter(|(_, buffer)| !buffer.is_empty());
            messages.partition::<Vec<_>, _>(|(peer, _)| *peer == group.rank)
        });
        if kept.len() != places.len() {
            return Err(RuntimeError::Misuse("a rank must receive all that it sends itself".to_owned()));
        }
        places.iter().zip(kept).try_for_each(|((_, to), (_, source))| self.copy(*to, source))?;
        if sends.is_empty() && receives.is_empty() {
            return Ok(Transfer(None));
        }
        let request =
            json!({"op": "start_exchange", "group": group.id, "sends": sends, "receives": receives});
        let [sent, received] =
            [sends, receives].map(|messages| messages.into_iter().map(|(_, buffer)| buffer).collect());
        self.start(request, sent, received)
    }

    /// Launches from now on see what was received.
    pub(crate) fn wait(&mut self, transfer: Transfer) -> Result<(), RuntimeError> {
        if let Some((id, received)) = transfer.0 {
            self.ask_ranks::<()>(json!({"op": "wait_for_transfer", "id": id}), &[])?;
            received.into_iter().try_for_each(|buffer| self.take_twin(buffer))?;
        }
        Ok(())
    }

    fn start(
        &mut self,
        mut request: serde_json::Value,
        sent: Vec<Buffer>,
        received: Vec<Buffer>,
    ) -> Result<Transfer, RuntimeError> {
        sent.into_iter().try_for_each(|buffer| self.fill_twin(buffer))?;
        let id = self.new_id();
        request["id"] = id.into();
        self.ask_ranks::<()>(request, &[])?;
        Ok(Transfer(Some((id, received))))
    }
}
