//! Whether a socket has stirred since it was last found to have nothing.
//!
//! A session asks its socket after every chunk that it sends. That spares it the way down through
//! WebSocket and TLS, only to learn that nothing has come.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::task::AtomicWaker;

#[derive(Default)]
pub(super) struct Stirred {
    is_quiet: AtomicBool,
    task: AtomicWaker,
}

impl Stirred {
    /// Calls `poll`, unless that was pending the last time and has not woken anyone since.
    pub(super) fn poll<T>(
        self: &Arc<Self>,
        cx: &Context<'_>,
        poll: impl FnOnce(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        self.task.register(cx.waker());
        if self.is_quiet.swap(true, Ordering::AcqRel) {
            return Poll::Pending;
        }
        let polled = poll(&mut Context::from_waker(&Waker::from(self.clone())));
        if polled.is_ready() {
            self.is_quiet.store(false, Ordering::Release);
        }
        polled
    }
}

impl Wake for Stirred {
    fn wake(self: Arc<Self>) {
        self.is_quiet.store(false, Ordering::Release);
        self.task.wake();
    }
}
