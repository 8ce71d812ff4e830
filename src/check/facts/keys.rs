//! A session's business keys, read as its scenario and its date say.

use std::collections::HashMap;

use jiff::civil::Date;

use super::tools::{Tool, ToolId, Tools};
use crate::check::warning::{Warning, Warnings};
use crate::language::Likeness;
use crate::language::key::{Args, Key, KeyId, Keys};
use crate::scenario::ToolEffect;

#[derive(Clone, Debug)]
struct Known {
    tool: ToolId,
    /// When it came up.
    since_ms: u64,
    /// What its calls were answered, where an undo may name it by that.
    receipts: String,
}

#[derive(Clone, Debug)]
pub(crate) struct SessionKeys {
    pub(crate) tools: Tools,
    pub(crate) today: Option<Date>,
    keys: Keys,
    /// In the order of `keys`.
    known: Vec<Known>,
    /// A wording is compared with the other keys only once.
    by_wording: HashMap<(ToolId, Args), KeyId>,
    pub(super) wordings: usize,
    pub(super) warnings: Warnings,
}

impl SessionKeys {
    pub(super) fn new(tools: Tools, today: Option<Date>) -> Self {
        Self {
            tools,
            today,
            keys: Keys::default(),
            known: Vec::new(),
            by_wording: HashMap::new(),
            wordings: 0,
            warnings: Warnings::default(),
        }
    }

    pub(crate) fn ids(&self) -> impl DoubleEndedIterator<Item = KeyId> + use<> {
        self.keys.ids()
    }

    pub(crate) fn tool_id(&self, key: KeyId) -> ToolId {
        self.known[key.index()].tool
    }

    pub(crate) fn tool(&self, key: KeyId) -> &Tool {
        &self.tools[self.tool_id(key)]
    }

    pub(crate) fn effect(&self, key: KeyId) -> ToolEffect {
        self.tool(key).effect()
    }

    /// A read's key only tells a repeated lookup from another one.
    pub(crate) fn is_read(&self, key: KeyId) -> bool {
        !self.effect(key).commits()
    }

    pub(crate) fn since_ms(&self, key: KeyId) -> u64 {
        self.known[key.index()].since_ms
    }

    /// The key of these arguments to `tool`, which by default is the main one.
    pub(super) fn identify(&mut self, at_ms: u64, tool: Option<&str>, args: &Args) -> KeyId {
        let tool = self.tools.identify(tool);
        let wording = (tool, args.clone());
        if let Some(&id) = self.by_wording.get(&wording) {
            return id;
        }
        let key = self.key(tool, args);
        let id = if self.tools[tool].effect().commits() {
            self.identify_write(key)
        } else {
            self.keys.add(key)
        };
        self.by_wording.insert(wording, id);
        self.remember(id, tool, at_ms)
    }

    fn identify_write(&mut self, key: Key) -> KeyId {
        let (id, likeness) = self.keys.identify(key.clone());
        if likeness == Likeness::Unresolved && !key.has_all_of(&self.keys[id]) {
            self.warnings.add(Warning::UnresolvedWording {
                wording: key.wording,
                counted_as: self.keys[id].wording.clone(),
            });
        }
        id
    }

    /// The key of what a step wants.
    pub(super) fn identify_wanted(&mut self, at_ms: u64, tool: Option<&str>, args: &Args) -> KeyId {
        let tool = self.tools.identify(tool);
        let id = self.keys.identify_wanted(self.key(tool, args));
        // A doubtful wording may now mean this one.
        self.by_wording.clear();
        self.remember(id, tool, at_ms)
    }

    fn key(&self, tool: ToolId, args: &Args) -> Key {
        let declared = &self.tools[tool].declared;
        Key::new(&declared.name, args, &declared.key, self.today)
    }

    fn remember(&mut self, id: KeyId, tool: ToolId, since_ms: u64) -> KeyId {
        self.wordings += 1;
        if id.index() == self.known.len() {
            self.known.push(Known {
                tool,
                since_ms,
                receipts: String::new(),
            });
        }
        id
    }

    pub(super) fn add_receipt(&mut self, key: KeyId, response: &serde_json::Value) {
        const MOST_BYTES: usize = 16 << 10;
        let receipts = &mut self.known[key.index()].receipts;
        if self.tools.has_an_undo() && receipts.len() < MOST_BYTES {
            *receipts += &response.to_string();
        }
    }

    /// Of the keys that `is_candidate` allows, the one that `undo` is meant to reverse.
    pub(super) fn undone_by(
        &self,
        undo: KeyId,
        is_candidate: impl Fn(KeyId) -> bool,
    ) -> Option<KeyId> {
        let undone_tool = self.tool(undo).declared.undoes.as_deref()?;
        let candidates = self
            .ids()
            .rev()
            .filter(|key| self[*key].tool() == undone_tool && is_candidate(*key));
        let receipts = |key: KeyId| &self.known[key.index()].receipts;
        let compared = candidates.map(|key| (key, self[undo].reverses(&self[key], receipts(key))));
        let (key, likeness) = compared.min_by_key(|(_, likeness)| *likeness)?;
        (likeness != Likeness::Different).then_some(key)
    }
}

impl std::ops::Index<KeyId> for SessionKeys {
    type Output = Key;

    fn index(&self, id: KeyId) -> &Key {
        &self.keys[id]
    }
}
