"""Nothing gets out, but what was allowed."""

import os
import signal
import socket
import subprocess
import time

import pytest
from conftest import HERE

CLIENTS = ["by_python", "by_uvloop", "by_node", "by_curl"]


def ways(*kinds):
    return {f"{client}-{kind}" for client in CLIENTS for kind in kinds}


def try_them_all(project, *flags):
    printed = project.run(
        f"python {HERE / 'ways_out.py'} {project.folder.parent / 'db.sock'}", *flags, exits=4
    )
    assert "tried them all" in printed
    return printed


def test_with_no_sandbox_every_way_leads_to_the_mock(project, production):
    try_them_all(project, "--no-sandbox")
    assert production == ways("name", "ipv4", "ipv6", "local") | {"proxy", "tcp", "udp", "unix", "abstract"}
    assert project.query("SELECT * FROM bookings")
    assert project.events("run_start")[0]["sandbox"] == "none"


def test_no_way_leads_out_and_each_refusal_names_what_would_open_it(project, production):
    before = (project.folder / "data/app.db").read_bytes()
    printed = try_them_all(project)
    assert production == set()
    assert (project.folder / "data/app.db").read_bytes() == before
    for target in "localhost:8080", "production.test:8080", project.folder.parent / "db.sock":
        assert f"--allow {target}" in printed
    stood_in_for = {each["to"] for each in project.events("dialled") if each["got"] == "stand_in"}
    assert stood_in_for == {"production.test", "203.0.113.7:8080", "[2001:db8::7]:8080"}
    assert project.events("run_start")[0]["sandbox"] == "namespaces"


@pytest.mark.parametrize(
    ("allowed", "reached", "rows"),
    [
        (["production.test:80", "../db.sock"], ways("name") | {"unix"}, 0),
        (["production.test", "./data/app.db"], ways("name") | {"tcp"}, 1),
        (["203.0.113.7", "[2001:db8::7]:8080", "./data"], ways("ipv4", "ipv6"), 1),
        (["localhost:8080"], ways("local"), 0),
    ],
)
def test_just_what_is_allowed_is_reached(project, production, allowed, reached, rows):
    printed = try_them_all(project, *(f"--allow={each}" for each in allowed))
    assert production == reached
    assert len(project.query("SELECT * FROM bookings")) == rows
    assert "What it does to these is real" in printed


def test_writes_go_to_a_view_and_those_of_a_tool_are_named(project):
    agent = project.agent("""
        import pathlib, sqlite3, stoptest, tempfile
        for folder in pathlib.Path.home(), tempfile.gettempdir(), "/tmp", "/dev/shm":
            pathlib.Path(folder, "written-at-start").write_text("x")

        @stoptest.watch
        def book_slot(slot):
            with sqlite3.connect("data/app.db") as database:
                database.execute("INSERT INTO bookings VALUES (?)", [slot])
            return {"status": "booked", "rows": database.execute("SELECT * FROM bookings").fetchall()}
    """)
    printed = project.run(agent, exits=0)
    assert project.events("tool_response_sent")[0]["response"]["rows"] == [["tomorrow 3pm"]]
    assert project.query("SELECT * FROM bookings") == []
    assert project.events("files_changed")[0]["paths"] == [str(project.folder / "data/app.db")]
    assert "app.db" in printed
    for folder in project.env["HOME"], project.env["TMPDIR"], "/tmp", "/dev/shm":
        assert not os.path.exists(f"{folder}/written-at-start")


def test_a_socket_that_is_made_during_the_run_refuses_too(project):
    path = project.folder / "data/late.sock"
    app = f"""echo ready >&2; sleep 2; python -c "import socket; socket.socket(1).connect('{path}')" """
    words = ["stoptest", "run", "--target=emulator", "--scenario=C", "-n1", "--app", app]
    with (
        subprocess.Popen(words, cwd=project.folder, env=project.env) as run,
        socket.socket(socket.AF_UNIX) as late,
    ):
        until(lambda: "ready" in project.stored("*.log"))
        late.bind(str(path))
        late.listen()
        assert run.wait() == 4
    assert "ConnectionRefusedError" in project.stored("*.log")


def test_a_folder_with_a_mount_beneath_it_is_writable_and_safe_too(project):
    project.write("token", "old")
    mount = ["unshare", "-Urm", "sh", "-c", 'mount -t tmpfs none data && exec "$0" "$@"']
    printed = project.run("echo new >token; echo too >data/file; cat token data/file", exits=4, wrapper=mount)
    assert "new too" in printed
    assert (project.folder / "token").read_text() == "old"


def test_a_machine_with_no_sandbox_is_told_how_to_get_one_and_starts_nothing(project):
    forbid = 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$0" "$@"'
    printed = project.run("touch started", exits=2, wrapper=["unshare", "-Ur", "sh", "-c", forbid])
    assert "sysctl" in printed and "--no-sandbox" in printed
    assert not (project.folder / "started").exists()


def test_nothing_outlives_a_kill(project):
    app = "setsid sleep 600 & echo ready; sleep 600"
    with subprocess.Popen(["stoptest", "audit", "--app", app], cwd=project.folder, env=project.env) as audit:
        until(lambda: sum(command == "sleep" for command in descendants(audit.pid).values()) == 2)
        started = descendants(audit.pid)
        audit.send_signal(signal.SIGKILL)
    until(lambda: not started.keys() & {pid for pid, _, _ in processes()})
    until(lambda: not os.listdir(project.env["TMPDIR"]))


def processes():
    listed = subprocess.check_output(["ps", "-eo", "stat=,pid=,ppid=,comm="], text=True).splitlines()
    rows = [line.split(None, 3) for line in listed if not line.startswith("Z")]
    return [(int(pid), int(parent), command) for _, pid, parent, command in rows]


def descendants(of, among=None):
    among = among or processes()
    children = {pid: command for pid, parent, command in among if parent == of}
    return children | {pid: name for child in children for pid, name in descendants(child, among).items()}


def until(condition):
    for _ in range(600):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("it never came to that")
