//! A turn of content, as a client sends it and as a setup's prompt is.

use super::fields::{Fields, Malformed};

/// One turn of a conversation, which Google calls a Content.
pub(super) struct Turn {
    pub(super) text: String,
    pub(super) by_model: bool,
}

pub(super) fn read_turn(turn: &mut Fields) -> Result<Turn, Malformed> {
    let mut texts = Vec::new();
    turn.each("parts", |part| {
        part.skip("inlineData functionCall functionResponse");
        texts.extend(part.string("text")?);
        Ok(())
    })?;
    Ok(Turn {
        text: texts.join("\n"),
        by_model: turn.string("role")?.as_deref() == Some("model"),
    })
}
