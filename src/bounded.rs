//! Work that a user's file controls, under limits on memory and time.
//!
//! minijinja counts instructions, but one instruction can double a string. So the allocator counts bytes.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, OnceCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

const MAX_BYTES: isize = 64 << 20;
const MAX_TIME: Duration = Duration::from_secs(20);
/// Only the pages that are touched cost memory.
const STACK_BYTES: usize = 128 << 20;
const POLL: Duration = Duration::from_millis(10);

thread_local! {
    /// Bytes that this thread may still take. None on all threads but those of [`run`].
    static ROOM: Cell<Option<isize>> = const { Cell::new(None) };
    static IS_OVER: OnceCell<Arc<AtomicBool>> = const { OnceCell::new() };
}

/// The system's allocator, which also holds bounded work to its limit. Without it only the limit on time holds.
pub struct Allocator;

fn count(bytes: isize) {
    let Some(room) = ROOM.get() else { return };
    ROOM.set(Some(room.saturating_sub(bytes)));
    if room < bytes {
        IS_OVER.with(|flag| flag.get().into_iter().for_each(|flag| flag.store(true, Ordering::Relaxed)));
        // An allocator may not unwind, and a failure would abort the process. So this thread goes no further.
        loop {
            std::thread::sleep(Duration::from_secs(3600));
        }
    }
}

// SAFETY: every call goes on to `System` with the caller's own arguments, and `count` neither allocates nor unwinds.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Runs `work` on a thread of its own, which is abandoned at a limit. So it must take no lock that others need.
pub fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, String> {
    let (is_over, (sender, receiver)) = (Arc::new(AtomicBool::new(false)), mpsc::channel());
    let flag = Arc::clone(&is_over);
    let limited = move || {
        IS_OVER.with(|own| _ = own.set(flag));
        ROOM.set(Some(MAX_BYTES));
        let done = work();
        ROOM.set(None);
        _ = sender.send(done);
    };
    std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(limited)
        .map_err(|error| format!("no thread can be started: {error}"))?;
    let began = Instant::now();
    loop {
        match receiver.recv_timeout(POLL) {
            Ok(done) => return Ok(done),
            Err(RecvTimeoutError::Disconnected) => return Err("it cannot be worked out".to_owned()),
            Err(_) if is_over.load(Ordering::Relaxed) => {
                return Err(format!("it needs more than the limit of {} MiB", MAX_BYTES >> 20));
            }
            Err(_) if began.elapsed() > MAX_TIME => {
                return Err(format!("it takes more than the limit of {} s", MAX_TIME.as_secs()));
            }
            Err(_) => {}
        }
    }
}
