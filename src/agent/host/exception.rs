//! Finds the agent's own exception in what it prints.

/// Whether `line` is the one on which Python or Node names an exception: `pkg.SomeError: why`.
pub(super) fn is_one(line: &str) -> bool {
    // Python marks the members of a group, and Node an error that nothing caught.
    let line = line
        .trim_start_matches([' ', '|'])
        .trim_start_matches("Uncaught ");
    let name = line.split([':', ' ', '\n']).next().unwrap_or_default();
    let rest = line[name.len()..].trim_end();
    let is_named_so = ["Error", "Exception", "Timeout", "InvalidStatus"]
        .iter()
        .any(|end| name.ends_with(end));
    is_named_so
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "._".contains(c))
        && (rest.is_empty() || rest.starts_with(':') || rest.starts_with(" ["))
}

#[test]
fn an_exception_is_told_from_the_lines_around_it() {
    let table = "
        ModuleNotFoundError: No module named 'redis'     | true
        httpx.ConnectError: [Errno 111] refused          | true
        Error [ERR_MODULE_NOT_FOUND]: Cannot find 'ws'   | true
        asyncio.TimeoutError                             | true
        raise ConnectError(message) from error           | false
        Error handling is on                             | false
        except ValueError:                               | false";
    for [line, is] in crate::tests::rows(table) {
        assert_eq!(is_one(line).to_string(), is, "{line}");
    }
}
