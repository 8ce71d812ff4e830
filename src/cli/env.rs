//! Finds the key: in the environment, or in `.env`. No message here quotes a value.

use std::path::Path;

use secrecy::SecretString;

use crate::text;

const NAME: &str = "GEMINI_API_KEY";

/// The key, and where it was found.
pub(super) fn key() -> Result<Option<(SecretString, &'static str)>, String> {
    let set = std::env::var_os(NAME).map(|value| value.to_string_lossy().into_owned());
    if let Some(key) = clean(&set.unwrap_or_default()).map_err(|why| format!("{NAME} {why}"))? {
        return Ok(Some((key.into(), "the environment")));
    }
    let path = Path::new(".env");
    // Python users keep a virtual environment under that name.
    if path.symlink_metadata().is_err() || path.join("pyvenv.cfg").exists() {
        return Ok(None);
    }
    let found = text::read(path).and_then(|text| from_dotenv(&text));
    found
        .map(|key| key.map(|key| (key.into(), ".env")))
        .map_err(|why| format!("{why}. Mend the file, or pass --target emulator"))
}

fn clean(value: &str) -> Result<Option<String>, &'static str> {
    let key = value.trim_matches(|c: char| c.is_whitespace() || "\"'“”‘’\u{200b}".contains(c));
    match key
        .chars()
        .all(|c| c.is_ascii_graphic() && !"\"'\\".contains(c))
    {
        true => Ok(Some(key.to_owned()).filter(|key| !key.is_empty())),
        false => Err("holds spaces or other characters that no key has; copy it again"),
    }
}

/// Only the lines that name the key are parsed, so that another tool's syntax does no harm.
fn from_dotenv(text: &str) -> Result<Option<String>, String> {
    let mut found: Option<String> = None;
    for (line, number) in text.lines().zip(1..) {
        let fault = |why: &str| format!(".env:{number}: {NAME} {why}");
        let line = line.replace('\u{a0}', " ");
        let Some(at) = line.to_ascii_uppercase().find(NAME) else {
            continue;
        };
        let (before, after) = (
            line[..at].trim().to_lowercase(),
            line[at + NAME.len()..].trim(),
        );
        let another_name = after.starts_with(|c: char| c == '_' || c.is_alphanumeric())
            && !line[at + NAME.len()..].starts_with(' ');
        let another_prefix = line[..at].ends_with(|c: char| c == '_' || c.is_alphanumeric());
        if before.starts_with('#') || before.contains('=') || another_name || another_prefix {
            continue;
        }
        let value = after
            .trim_start_matches(['"', '\''])
            .trim_start()
            .strip_prefix(['=', ':']);
        let value = value.filter(|_| {
            ["", "export", "set", "$env:"].contains(&before.trim_matches(['"', '\'']).trim())
        });
        let value = value
            .ok_or_else(|| fault("is not assigned; write GEMINI_API_KEY=..."))?
            .trim();
        let parsed = dotenvy::from_read_iter(format!("KEY={value}").as_bytes())
            .next()
            .and_then(Result::ok);
        let (_, parsed) =
            parsed.ok_or_else(|| fault("has an unclosed quote or a space in its value"))?;
        if parsed.is_empty() && value.contains('$') && !value.starts_with('#') {
            return Err(fault("refers to a variable that is not set"));
        }
        match (clean(&parsed).map_err(fault)?, &found) {
            (Some(key), Some(earlier)) if key != *earlier => {
                return Err(fault("is set twice, to different values"));
            }
            (key, _) => found = key.or(found),
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_writing_the_line_gives_the_key() {
        for line in [
            "GEMINI_API_KEY=Ab-c1",
            "export GEMINI_API_KEY=\"Ab-c1\"",
            "  GEMINI_API_KEY = 'Ab-c1'  # mine",
            "gemini_api_key=Ab-c1 ",
            "$env:GEMINI_API_KEY=\"Ab-c1\"",
            "set GEMINI_API_KEY=Ab-c1",
            "GEMINI_API_KEY: Ab-c1",
            "GEMINI_API_KEY=“Ab-c1”",
            "GEMINI_API_KEY=\nGEMINI_API_KEY=\" Ab-c1 \"",
            "OTHER=two words\nOLD_GEMINI_API_KEY=x\nGEMINI_API_KEY_2=y\nGEMINI_API_KEY=Ab-c1",
        ] {
            assert_eq!(from_dotenv(line), Ok(Some("Ab-c1".into())), "{line}");
        }
        assert_eq!(
            from_dotenv("# GEMINI_API_KEY=x\nGEMINI_API_KEY=\n"),
            Ok(None)
        );
    }

    #[test]
    fn an_ambiguous_line_is_named_and_never_quoted() {
        for text in [
            "\nGEMINI_API_KEY=\"hidden",
            "\nGEMINI_API_KEY hidden",
            "GEMINI_API_KEY=other\nGEMINI_API_KEY=hidden",
            "\nGEMINI_API_KEY=hidden too",
        ] {
            let error = from_dotenv(text).unwrap_err();
            assert!(
                error.starts_with(".env:2:") && !error.contains("hidden"),
                "{error}"
            );
        }
    }
}
