//! A session's business keys, read as its scenario and its date say.

use jiff::civil::Date;

use crate::check::warning::{Warning, Warnings};
use crate::language::Likeness;
use crate::language::key::{Args, Key, KeyId, Keys};
use crate::timeline::start::ScriptTool;

#[derive(Clone, Debug)]
pub(crate) struct SessionKeys {
    tools: Vec<ScriptTool>,
    pub(crate) today: Option<Date>,
    keys: Keys,
}

impl SessionKeys {
    pub(super) fn new(tools: Vec<ScriptTool>, today: Option<Date>) -> Self {
        Self {
            tools,
            today,
            keys: Keys::default(),
        }
    }

    pub(crate) fn ids(&self) -> impl DoubleEndedIterator<Item = KeyId> + use<> {
        self.keys.ids()
    }

    /// The scenario's first tool, or else the first that was called.
    pub(crate) fn main_tool(&self) -> &str {
        match (self.tools.first(), self.ids().next()) {
            (Some(tool), _) => &tool.name,
            (None, Some(first)) => self.keys[first].tool(),
            (None, None) => "",
        }
    }

    /// The key of these arguments to `tool`, which by default is the main one.
    pub(super) fn identify(
        &mut self,
        tool: Option<&str>,
        args: &Args,
        warnings: &mut Warnings,
    ) -> KeyId {
        let name = tool.unwrap_or(self.main_tool());
        let declared = self.tools.iter().find(|tool| tool.name == name);
        let key = Key::new(
            name,
            args,
            declared.map_or(&[], |tool| &tool.key),
            self.today,
        );
        let wording = key.wording.clone();
        let (id, likeness) = self.keys.identify(key);
        if likeness == Likeness::Unresolved {
            let counted_as = self.keys[id].wording.clone();
            warnings.add(Warning::UnresolvedWording {
                wording,
                counted_as,
            });
        }
        id
    }
}

impl std::ops::Index<KeyId> for SessionKeys {
    type Output = Key;

    fn index(&self, id: KeyId) -> &Key {
        &self.keys[id]
    }
}
