//! `--vary KEY=VALUES`: one axis of a sweep.

use std::collections::HashSet;

use super::Notice;
use super::setting::{Change, Setting};
use super::value::{Unit, ValueError};
use crate::named::UnknownName;

#[derive(Debug, thiserror::Error)]
pub(crate) enum AxisError {
    #[error("expected KEY=VALUES, like behavior=unset,blocking or stop-after=0s..6s:250ms")]
    NoKey,
    #[error(transparent)]
    UnknownKey(#[from] UnknownName),
    #[error(transparent)]
    Value(#[from] ValueError),
    #[error("a value is empty")]
    EmptyValue,
    #[error("`{0}` is given twice")]
    RepeatedValue(String),
    #[error("a range needs a step, like 0s..6s:250ms")]
    NoStep,
    #[error("the step must be more than zero")]
    ZeroStep,
    #[error("the range is reversed; put the lower end first")]
    Reversed,
}

/// The values of one setting: at least one, and all of them valid.
#[derive(Clone)]
pub(crate) struct Axis {
    pub(crate) setting: &'static Setting,
    values: Values,
}

#[derive(Clone)]
enum Values {
    List(Vec<Change>),
    /// Not written out, so that a huge one is refused at once.
    Range(Range),
}

/// In thousandths of `unit`.
#[derive(Clone, Copy)]
struct Range {
    unit: Unit,
    from: i64,
    to: i64,
    step: i64,
}

impl Axis {
    pub(crate) fn parse(given: &str, notices: &mut Vec<Notice>) -> Result<Self, AxisError> {
        let (key, values) = given.split_once('=').ok_or(AxisError::NoKey)?;
        let setting = Setting::named(key)?;
        let values = if let Some(unit) = setting.unit
            && let Some((from, rest)) = values.split_once("..")
        {
            let range = Range::parse(unit, from, rest)?;
            range.check(setting, notices)?;
            Values::Range(range)
        } else {
            Values::List(parse_list(setting, values, notices)?)
        };
        Ok(Self { setting, values })
    }

    pub(crate) fn len(&self) -> u64 {
        match &self.values {
            Values::List(changes) => changes.len() as u64,
            Values::Range(range) => range.len(),
        }
    }

    pub(crate) fn get(&self, at: u64) -> Change {
        match &self.values {
            Values::List(changes) => changes[at as usize].clone(),
            Values::Range(range) => range
                .get(self.setting, at)
                .expect("both ends of the range were checked"),
        }
    }

    /// The values, as a run's folder stores them for `--resume`.
    pub(crate) fn identity(&self) -> String {
        match &self.values {
            Values::List(changes) => {
                let values: Vec<&str> =
                    changes.iter().map(|change| change.value.as_str()).collect();
                values.join("|")
            }
            Values::Range(range) => format!("{}+{}*{}", range.from, range.step, range.len()),
        }
    }
}

fn parse_list(
    setting: &'static Setting,
    list: &str,
    notices: &mut Vec<Notice>,
) -> Result<Vec<Change>, AxisError> {
    // Sentences hold commas, so a bar parts them.
    let separator = if list.contains('|') { '|' } else { ',' };
    let values: Vec<&str> = list.split(separator).map(str::trim).collect();
    if values.contains(&"") {
        return Err(AxisError::EmptyValue);
    }
    let mut seen = HashSet::new();
    let mut changes = Vec::new();
    for value in values {
        if !seen.insert(value) {
            return Err(AxisError::RepeatedValue(value.to_owned()));
        }
        changes.push(Change::parse(setting, value, notices)?);
    }
    Ok(changes)
}

impl Range {
    /// Reads the two sides of the `..` in `FROM..TO:STEP`.
    fn parse(unit: Unit, from: &str, rest: &str) -> Result<Self, AxisError> {
        let (to, step) = rest.split_once(':').ok_or(AxisError::NoStep)?;
        let range = Self {
            unit,
            from: unit.read_thousandths(from)?,
            to: unit.read_thousandths(to)?,
            step: unit.read_thousandths(step)?,
        };
        if range.step <= 0 {
            return Err(AxisError::ZeroStep);
        }
        if range.to < range.from {
            return Err(AxisError::Reversed);
        }
        Ok(range)
    }

    /// A setting's valid values lie between two bounds, so the ends stand for the whole.
    fn check(self, setting: &'static Setting, notices: &mut Vec<Notice>) -> Result<(), ValueError> {
        self.get(setting, 0)?;
        let last = self.get(setting, self.len() - 1)?;
        if (self.to - self.from) % self.step != 0 {
            notices.push(Notice::RangeEndsEarly {
                setting,
                last: last.value,
            });
        }
        Ok(())
    }

    fn len(self) -> u64 {
        ((self.to - self.from) / self.step + 1) as u64
    }

    fn get(self, setting: &'static Setting, at: u64) -> Result<Change, ValueError> {
        let value = self
            .unit
            .write_thousandths(self.from + self.step * at as i64);
        Change::parse(setting, &value, &mut Vec::new())
    }
}
