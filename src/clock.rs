//! Now and sleep, real or virtual. Every time in a session is a `Duration` since its start.

use std::cell::Cell;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use tokio::time::Instant;

use crate::named::{named, spelled};

named! {
    #[derive(Default)]
    enum ClockKind {
        #[default]
        Real = "real",
        Virtual = "virtual",
    }
}

thread_local! {
    /// From when this thread's runtime counts its ticks.
    static FIRST_TICK: Cell<Instant> = Cell::new(Instant::now());
}

impl ClockKind {
    /// A single-threaded runtime on this clock. A virtual one jumps to its next timer when idle.
    pub(crate) fn runtime(self) -> std::io::Result<tokio::runtime::Runtime> {
        FIRST_TICK.set(Instant::now());
        let mut builder = tokio::runtime::Builder::new_current_thread();
        match self {
            Self::Real => builder.enable_all().build(),
            Self::Virtual => builder.enable_time().start_paused(true).build(),
        }
    }

    /// A clock that reads zero now.
    pub(crate) fn start(self) -> Clock {
        Clock {
            kind: self,
            origin: Instant::now(),
        }
    }
}

/// The time since a session began.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    kind: ClockKind,
    origin: Instant,
}

impl Clock {
    pub(crate) fn now(self) -> Duration {
        self.origin.elapsed()
    }

    pub(crate) fn at(self, instant: Instant) -> Duration {
        instant.saturating_duration_since(self.origin)
    }

    /// Returns at the runtime's first tick from `deadline` on, and never if there is none. That is
    /// up to 2 ms later than a [`Timer`], and all who wait for one tick share a wake-up.
    pub(crate) async fn tick(self, deadline: Option<Duration>) {
        match deadline {
            Some(deadline) => tokio::time::sleep_until(self.origin + deadline).await,
            None => std::future::pending().await,
        }
    }

    /// The first of the beats that all sessions of this thread share, one `every` so often.
    pub(crate) fn first_beat(self, every: Duration) -> Duration {
        let past = (self.origin - FIRST_TICK.get()).as_nanos() % every.as_nanos();
        every - Duration::from_nanos(past as u64)
    }

    pub(crate) fn timer(self) -> Timer {
        let fine = match self.kind {
            ClockKind::Real => fine::Timer::new(),
            ClockKind::Virtual => None,
        };
        Timer { clock: self, fine }
    }
}

/// Sleeps to absolute deadlines, finer than tokio's millisecond where the system allows.
pub(crate) struct Timer {
    clock: Clock,
    fine: Option<fine::Timer>,
}

impl Timer {
    /// Returns at `deadline` or just after, and never if there is none. Safe to cancel.
    pub(crate) async fn until(&mut self, deadline: Option<Duration>) {
        let Some(deadline) = deadline else {
            return std::future::pending().await;
        };
        let at = self.clock.origin + deadline;
        if let Some(fine) = &mut self.fine
            && fine.until(at).await.is_ok()
        {
            return;
        }
        if Instant::now() < at {
            tokio::time::sleep_until(at).await;
        }
    }
}

/// A `timerfd` wakes the runtime's own `epoll`: no thread, no spinning and no timer slack.
#[cfg(target_os = "linux")]
mod fine {
    use std::io;

    use rustix::time::{
        self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec,
    };
    use tokio::net::unix::pipe::Receiver;
    use tokio::time::Instant;

    pub(super) struct Timer {
        /// Not a pipe, but tokio's one safe way to wait for any descriptor to become readable.
        fd: Receiver,
        armed: Option<Instant>,
    }

    impl Timer {
        pub(super) fn new() -> Option<Self> {
            let flags = TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC;
            let fd = time::timerfd_create(TimerfdClockId::Monotonic, flags).ok()?;
            Some(Self {
                fd: Receiver::from_owned_fd_unchecked(fd).ok()?,
                armed: None,
            })
        }

        pub(super) async fn until(&mut self, at: Instant) -> io::Result<()> {
            loop {
                let left = at.saturating_duration_since(Instant::now());
                if left.is_zero() {
                    return Ok(());
                }
                if self.armed != Some(at) {
                    let it_value = Timespec::try_from(left).map_err(io::Error::other)?;
                    let once = Itimerspec {
                        it_interval: Timespec::default(),
                        it_value,
                    };
                    time::timerfd_settime(&self.fd, TimerfdTimerFlags::empty(), &once)?;
                    self.armed = Some(at);
                }
                // Setting the timer again resets its count, so it is never read.
                self.fd.readable().await?;
                let _ = self
                    .fd
                    .try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
                self.armed = None;
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod fine {
    pub(super) enum Timer {}

    impl Timer {
        pub(super) fn new() -> Option<Self> {
            None
        }

        pub(super) async fn until(&mut self, _: tokio::time::Instant) -> std::io::Result<()> {
            match *self {}
        }
    }
}

/// The local date and time, for names and records. No session is timed by it.
pub(crate) fn wall() -> jiff::civil::DateTime {
    jiff::tz::TimeZone::system().to_datetime(jiff::Timestamp::now())
}

pub(crate) const fn ms(n: u64) -> Duration {
    Duration::from_millis(n)
}

/// Milliseconds to three decimals, for lateness.
pub(crate) fn fine_ms(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

/// The soonest of some deadlines.
pub(crate) fn soonest(all: impl IntoIterator<Item = Option<Duration>>) -> Option<Duration> {
    all.into_iter().flatten().min()
}

/// A length of time as users write it, in whole milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span(pub(crate) u64);

impl Span {
    const LIMIT_MS: f64 = 3_600_000.0;

    pub(crate) fn duration(self) -> Duration {
        ms(self.0)
    }

    pub(crate) fn seconds(self) -> f64 {
        self.0 as f64 / 1000.0
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum SpanError {
    #[error("`{0}` is not a duration; write 250ms, 1.5s or a number of seconds")]
    NotADuration(String),
    #[error("`{0}` is over the limit of an hour")]
    TooLong(String),
}

impl FromStr for Span {
    type Err = SpanError;

    fn from_str(given: &str) -> Result<Self, SpanError> {
        let lower = given.trim().to_lowercase();
        match ms_of_number(&lower).or_else(|| ms_of_units(&lower)) {
            Some(ms) if (0.0..=Self::LIMIT_MS).contains(&ms) => Ok(Self(ms.round() as u64)),
            Some(ms) if ms > Self::LIMIT_MS => Err(SpanError::TooLong(given.to_owned())),
            _ => Err(SpanError::NotADuration(given.to_owned())),
        }
    }
}

/// One number of seconds or milliseconds, in forms that jiff refuses too: `2`, `.5s`, `1e3ms`.
fn ms_of_number(given: &str) -> Option<f64> {
    if let Some(number) = given.strip_suffix("ms") {
        return number.trim().parse().ok();
    }
    let number = given.strip_suffix('s').unwrap_or(given);
    let seconds: f64 = number.trim().parse().ok()?;
    Some(seconds * 1000.0)
}

/// Any units, and several of them: `15m`, `1m 30s`.
fn ms_of_units(given: &str) -> Option<f64> {
    // jiff takes a comma for a decimal point, and so would read `1,500ms` as 1.5 ms.
    if given.contains(',') {
        return None;
    }
    let duration: jiff::SignedDuration = given.parse().ok()?;
    Some(duration.as_secs_f64() * 1000.0)
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            1..1000 => write!(f, "{}ms", self.0),
            _ => write!(f, "{}s", self.seconds()),
        }
    }
}

spelled!(Span, { "type": ["string", "number"], "description": "250ms, 1.5s, or a number of seconds" });

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_are_read_in_every_documented_form() {
        for (given, expected) in [
            ("250ms", 250),
            ("1.5s", 1500),
            ("2", 2000),
            (" 1 S ", 1000),
            ("0", 0),
            (".5s", 500),
            ("1e3ms", 1000),
            ("15m", 900_000),
            ("1m 30s", 90_000),
            ("1h", 3_600_000),
        ] {
            assert_eq!(given.parse(), Ok(Span(expected)));
            assert_eq!(Span(expected).to_string().parse(), Ok(Span(expected)));
        }
        for given in [
            "", "-1s", "nan", "inf", "1e30", "61m", "-1m", "1m ago", "1,5s", "soon",
        ] {
            assert!(given.parse::<Span>().is_err(), "{given}");
        }
    }

    #[test]
    fn a_timer_never_returns_early() {
        for &kind in ClockKind::ALL {
            kind.runtime().unwrap().block_on(async {
                let clock = kind.start();
                let mut timer = clock.timer();
                for deadline in [300, 2500, 2500, 4100].map(Duration::from_micros) {
                    timer.until(Some(deadline)).await;
                    assert!(clock.now() >= deadline);
                }
            });
        }
    }
}
