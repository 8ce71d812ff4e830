//! Just enough of a calendar to tell which day a word means.

/// A day of the Gregorian calendar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Date {
    year: u16,
    month: u8,
    day: u8,
}

impl Date {
    /// `None` if there is no such day, or its year is not from 1 to 9999.
    pub fn new(year: u16, month: u8, day: u8) -> Option<Self> {
        let date = Self { year, month, day };
        let exists = (1..=9999).contains(&year)
            && (1..=12).contains(&month)
            && (1..=date.days_in_month()).contains(&day);
        exists.then_some(date)
    }

    /// The date with which `text` begins, as `2027-01-05`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.get(..10)?.split('-');
        let year = parts.next().filter(|year| year.len() == 4)?.parse().ok()?;
        Self::new(
            year,
            parts.next()?.parse().ok()?,
            parts.next()?.parse().ok()?,
        )
    }

    fn days_in_month(self) -> u8 {
        let divides = |n| self.year.is_multiple_of(n);
        match self.month {
            2 if divides(400) || (divides(4) && !divides(100)) => 29,
            2 => 28,
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        }
    }

    pub(super) fn next(self) -> Self {
        let Self { year, month, day } = self;
        Self::new(year, month, day + 1)
            .or(Self::new(year, month + 1, 1))
            .or(Self::new(year + 1, 1, 1))
            .unwrap_or(self)
    }

    /// The first date from this one on that has this month and day.
    pub(super) fn upcoming(self, month: u8, day: u8) -> Option<Self> {
        let has_passed = (month, day) < (self.month, self.day);
        Self::new(self.year + u16::from(has_passed), month, day)
    }

    /// From 0 for Monday.
    pub(super) fn weekday(self) -> usize {
        // Years are counted from March, so that a leap day is a year's last.
        let (year, month) = match (usize::from(self.year), usize::from(self.month)) {
            (year, month @ 3..) => (year, month - 3),
            (year, month) => (year - 1, month + 9),
        };
        let leap_days = year / 4 - year / 100 + year / 400;
        (year + leap_days + (153 * month + 2) / 5 + usize::from(self.day) + 1) % 7
    }
}
