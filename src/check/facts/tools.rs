//! A session's tools: those of its scenario, and any other that was called.

use crate::language::claim::Lexicon;
use crate::scenario::ToolEffect;
use crate::timeline::start::ScriptTool;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ToolId(usize);

#[derive(Clone, Debug)]
pub(crate) struct Tool {
    pub(crate) declared: ScriptTool,
    pub(crate) lexicon: Lexicon,
}

impl Tool {
    /// Of a tool that we know nothing about, we must assume that it writes.
    pub(crate) fn effect(&self) -> ToolEffect {
        self.declared.effect.unwrap_or_default()
    }

    pub(crate) fn name(&self) -> &str {
        &self.declared.name
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Tools {
    all: Vec<Tool>,
    main: Option<ToolId>,
}

impl Tools {
    pub(super) fn new(declared: &[ScriptTool]) -> Self {
        let mut tools = Self {
            all: Vec::new(),
            main: None,
        };
        for tool in declared {
            tools.add(tool.clone());
        }
        tools
    }

    fn add(&mut self, declared: ScriptTool) -> ToolId {
        let id = ToolId(self.all.len());
        let effect = declared.effect.unwrap_or_default();
        if effect == ToolEffect::Write {
            self.main.get_or_insert(id);
        }
        let lexicon = effect.lexicon(&declared.name, &declared.words);
        self.all.push(Tool { declared, lexicon });
        id
    }

    pub(super) fn add_read(&mut self, name: &str) {
        self.add(ScriptTool {
            name: name.to_owned(),
            effect: Some(ToolEffect::Read),
            ..ScriptTool::default()
        });
    }

    /// The first write, else the first tool.
    pub(crate) fn main(&self) -> Option<&Tool> {
        self.main.map(|id| &self[id]).or(self.all.first())
    }

    /// The tool of that name, or with none, the main one.
    pub(super) fn identify(&mut self, name: Option<&str>) -> ToolId {
        let name = name.or(self.main().map(Tool::name)).unwrap_or_default();
        match self.all.iter().position(|tool| tool.name() == name) {
            Some(at) => ToolId(at),
            None => self.add(ScriptTool {
                name: name.to_owned(),
                ..ScriptTool::default()
            }),
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (ToolId, &Tool)> {
        self.all
            .iter()
            .enumerate()
            .map(|(at, tool)| (ToolId(at), tool))
    }

    pub(super) fn has_an_undo(&self) -> bool {
        self.all
            .iter()
            .any(|tool| tool.effect() == ToolEffect::Undo)
    }
}

impl std::ops::Index<ToolId> for Tools {
    type Output = Tool;

    fn index(&self, id: ToolId) -> &Tool {
        &self.all[id.0]
    }
}
