//! `stoptest.toml`: its keys are the flags, and its mistakes are pointed at.

use crate::Place;

#[test]
fn its_keys_are_flags_a_typed_one_wins_and_a_resumed_run_reads_it_again() {
    let place = Place::new();
    let file = "scenario = ['A', 'C']\nn = 2\nclock = 'virtual'\nguard = true\nfail_on = 'harm'\nbudget = '1m'";
    place.write("own.toml", file);
    place.run("run --target emulator --config own.toml --scenario B", 0);
    let sessions = place.sessions("results");
    assert_eq!(sessions.len(), 2);
    assert!(
        sessions
            .iter()
            .all(|it| it["scenario"] == "B" && it["params"]["guard"] == true)
    );

    let folder = place.files("results")[0].parent().unwrap().to_owned();
    std::fs::remove_file(folder.join("B-1.jsonl")).unwrap();
    place.run(&format!("run --resume {}", folder.display()), 0);
    assert_eq!(place.sessions("results").len(), 2);
}

#[test]
fn an_audit_reads_it_unasked_and_each_mistake_has_its_line() {
    for (text, message) in [
        ("alow = []", "did you mean `allow`"),
        ("budget = 'soon'", "invalid value 'soon'"),
        ("allow = ['localhost']", "name the port too"),
        ("allow = ['./nowhere']", "Make it first"),
        ("no-sandbox = 'maybe'", "true or false"),
        ("backend = 'A=http://me:hunter2@db'", "me:[redacted]@db"),
        ("route = [{ match = 'GET openings' }]", "write it like"),
        (
            "route = [{ match = '/a', file = 'none.json' }]",
            "cannot read",
        ),
        ("route = [{ match = '/a', status = 99 }]", "200 to 599"),
        (
            "tool = [{ name = 'a', exmaple = {} }]",
            "did you mean `example`",
        ),
    ] {
        let place = Place::new();
        place.write("stoptest.toml", format!("app = 'true'\n{text}"));
        let err = place.run("audit --target emulator", 2).err;
        assert!(
            err.contains("stoptest.toml:2:") && err.contains(message),
            "{err}"
        );
        assert!(!err.contains("hunter2"), "{err}");
    }
}

#[test]
fn the_first_one_loads_with_all_its_comments_taken_up() {
    let place = Place::new();
    place.run("init stoptest.toml", 0);
    let written = std::fs::read_to_string(place.path("stoptest.toml")).unwrap();
    let is_a_key = |line: &&str| line.contains(" = ") || line.starts_with("# [");
    let keys = written
        .lines()
        .filter(is_a_key)
        .map(|line| line.trim_start_matches("# "));
    place.write("stoptest.toml", Vec::from_iter(keys).join("\n"));
    std::fs::create_dir(place.path("data")).unwrap();
    let err = place
        .run("audit --target emulator --no-sandbox --app 'exit 3'", 4)
        .err;
    assert!(err.contains("exited before it answered the call"), "{err}");
}

#[test]
fn a_run_whose_command_held_a_secret_is_resumed_only_with_that_command() {
    let place = Place::new();
    let run = "run --target emulator --scenario C --n 1 --no-sandbox --app 'A_KEY=k3y true'";
    place.run(run, 4);
    let files = place.files("results");
    assert!(
        files
            .iter()
            .all(|file| !std::fs::read_to_string(file).unwrap().contains("k3y"))
    );
    let resume = format!("run --resume {}", files[0].parent().unwrap().display());
    assert!(place.run(&resume, 2).err.contains("Give --app again"));
    place.run(&format!("{resume} --app 'A_KEY=k3y true'"), 4);
}
