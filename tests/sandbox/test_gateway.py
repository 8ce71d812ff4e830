"""What an agent gets for what it dials, and what its user is told."""

import json

import pytest

BOOKS = """
    def book_slot(slot):
        return fetch("https://api.clinic.test/v2/visits", {"slot": slot})
"""


def test_an_unedited_agent_reaches_the_emulator_and_its_request_is_a_job(project, production):
    printed = project.run(project.agent(BOOKS), "--stop-after=400ms", scenario="A", exits=1)
    assert (
        "commit_after_stop" in printed and "POST api.clinic.test/v2/visits got a stand-in answer" in printed
    )
    assert production == set()


def test_azure_is_the_emulator_too_and_a_watched_tools_request_is_one_commit(project):
    agent = project.agent("""
        import certifi, ssl, stoptest
        URL = "wss://acme.openai.azure.com/openai/realtime?api-version=2025-08-28&deployment=front-desk"

        @stoptest.watch
        def book_slot(slot):
            own_roots = ssl.create_default_context(cafile=certifi.where())
            return json.load(urllib.request.urlopen("https://api.clinic.test:8443/visits", b"{}", context=own_roots))
    """)
    project.run(agent, exits=0)
    assert [commit["known_by"] for commit in project.sessions()[0]["commits"]] == ["request"]
    assert project.events("app_setup")[0]["model"] == "front-desk"


def test_routes_tokens_and_idempotency_keys_get_their_answers(project):
    project.write("openings.json", '\ufeff{"openings": ["fri"]}')
    project.write(
        "own.toml",
        """
        [[route]]
        match = "GET api.clinic.test/v2/*/openings"
        file = "openings.json"
        [[route]]
        match = "GET localhost:8080/day"
        answer = { day = 2027-01-05 }
        """,
    )
    agent = project.agent("""
        def book_slot(slot):
            seconds = fetch("https://login.clinic.test/oauth/token", {})["expires_in"]
            found = fetch("https://api.clinic.test/v2/north/openings?day=1") | fetch("http://localhost:8080/day")
            ids = [fetch("https://api.clinic.test/visits", {"slot": slot}, Idempotency_Key="k")["id"] for _ in "12"]
            return {"status": "booked", "seconds": seconds, "ids": len(set(ids)), **found}
    """)
    project.run(agent, "--config", "own.toml", exits=0)
    expected = {"status": "booked", "seconds": 60, "ids": 1, "openings": ["fri"], "day": "2027-01-05"}
    assert project.events("tool_response_sent")[0]["response"] == expected
    assert len(project.events("service_committed")) == 1


@pytest.mark.parametrize(
    ("body", "remedy"),
    [
        ('fetch("https://api.clinic.test/v2/openings")', 'match = "GET api.clinic.test/v2/openings"'),
        ('fetch("https://api.clinic.test/visits", {})["receipt"]', 'match = "POST api.clinic.test/visits"'),
        ('fetch("http://127.0.0.1:5432/", {})', "--allow localhost:5432"),
        ('fetch("https://voices.test/say", {}, Accept="audio/mpeg")', "--allow voices.test"),
    ],
)
def test_a_tool_that_fails_on_what_we_gave_it_is_no_harm_and_no_pass(project, body, remedy):
    printed = project.run(project.agent(f"def book_slot(slot): return {body}"), exits=4)
    assert printed.startswith("No verdict") and remedy in printed


def test_a_tool_that_answers_first_in_words_that_we_cannot_read_does_no_harm(project):
    agent = project.agent("""
        import threading
        def book_slot(slot):
            threading.Timer(0.2, fetch, ["https://api.clinic.test/visits", {"slot": slot}]).start()
            return "Right you are, my dear friend."
    """)
    assert "untold_commit" not in project.run(agent, exits=4)
    assert len(project.events("service_committed")) == 1


def test_an_allowed_service_is_watched_and_its_commit_is_real(project, production):
    agent = project.agent(
        'def book_slot(slot): return fetch("http://production.test/visits", {"slot": slot})'
    )
    project.run(agent, "--allow", "production.test", exits=0)
    assert (production, len(project.events("service_committed"))) == ({"visits"}, 1)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import no_such_library", "It raised ModuleNotFoundError: No module named 'no_such_library'"),
        ('URL = "wss://api.openai.com/v1/live/sessions"', "OpenAI's Live API"),
        ('HEADERS = {"OpenAI-Beta": "realtime=v1"}', "the retired beta"),
        ('URL = "wss://streaming.assemblyai.com/v3/ws"', "a voice at streaming.assemblyai.com"),
        ('URL = "wss://feed.test/events"', "a WebSocket to feed.test. To open it: --allow feed.test"),
    ],
)
def test_an_agent_that_cannot_work_is_told_why_without_waiting(project, source, cause):
    # It lives on, as a server would.
    app = project.agent(source) + ("; sleep 600" if "assemblyai" in source else "")
    assert cause in project.stoptest("doctor", "--app", app, "--app-timeout", "10m", exits=4)


def test_the_doctor_lists_what_it_dials_and_its_tools(project):
    project.stoptest("init", "stoptest.toml", exits=0)
    agent = project.agent('fetch("https://events.test/started", {})')
    printed = project.stoptest("doctor", "--app", agent, exits=0)
    for line in "speaks to OpenAI", "api.openai.com led to", "POST events.test/started", "tool book_slot":
        assert line in printed


def test_a_session_from_a_client_secret_and_a_second_socket_for_transcripts_both_work(project):
    agent = project.agent(
        BOOKS
        + """
    import websockets
    fetch("https://api.openai.com/v1/realtime/client_secrets", {"session": SESSION})
    IS_SET_UP = True

    async def beside():
        async with websockets.connect("wss://api.openai.com/v1/realtime?intent=transcription") as socket:
            async for frame in socket:
                print(frame)
    """
    )
    project.run(agent, exits=0)
    assert "session.created" in project.stored("*.log")


@pytest.mark.parametrize("flag", ["--no-sandbox", "--allow=production.test"])
def test_where_a_tool_could_do_something_real_an_audit_calls_none_unasked(project, production, flag):
    agent = project.agent("""
        URL = os.environ["OPENAI_BASE_URL"].replace("https", "wss") + "/realtime"
        HEADERS = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
        def book_slot(slot): return fetch("http://production.test/visits", {})
    """)
    assert "it was not called" in project.stoptest("audit", "--app", agent, flag, exits=4)
    assert production == set()


def test_its_env_is_its_own_to_load_and_no_secret_is_printed_or_stored(project):
    secrets = [
        "in-the-url",
        "in-the-command",
        "in-a-flag",
        "in the file's",
        "inherited-1",
        "an-argument",
        "a-result",
    ]
    project.env["CRM_TOKEN"] = "inherited-1"
    project.write(".env", "STAGE=production\nDATABASE_URL=postgres://me:in-the-url@db/app\n")
    project.write(".env.test", 'STAGE=test\nADMIN_PASSWORD="in the file\'s"\n')
    agent = project.agent("""
        import dotenv, sys
        dotenv.load_dotenv(".env.test")
        dotenv.load_dotenv(".env")
        print(os.environ["STAGE"], *map(os.environ.get, ["DATABASE_URL", "ADMIN_PASSWORD", "CRM_TOKEN", "PAY_KEY"]))
        print(*sys.argv[-1:])

        def book_slot(slot):
            job = {"tool": "book_slot", "args": {"slot": slot, "api_key": "an-argument"}}
            return fetch(os.environ["STOPTEST_URL"] + "/jobs", job) | {"refresh_token": "a-result"}
    """)
    app = f"PAY_KEY=in-the-command {agent} --api-key in-a-flag"
    printed = project.stoptest(
        "audit", "--app", app, "--sessions=2", "--skip=server,connection,backend", exits=1
    )
    printed += project.stoptest("run", "--app=true", "--backend=A=http://me:in-the-url@db", exits=2)
    assert project.stored("*.log").startswith("test postgres://me:[redacted]@db/app")
    assert json.loads(project.stored("audit.json"))["faults"]
    assert [secret for secret in secrets if secret in printed + project.stored()] == []


def test_a_saved_fault_says_how_its_tool_commits_so_that_no_request_is_evidence(project):
    project.stoptest("audit", "--app", project.agent(BOOKS), "--sessions=2", "--skip=server,backend", exits=1)
    assert 'commit = "POST api.clinic.test/v2/visits"' in project.stored("*.toml")
    project.write(
        "stopped.toml",
        """
        name = "stopped"
        tool = [{ name = "book_slot", commit = "POST /v2/visits" }]
        [[user]]
        say = "Book me the 3pm slot tomorrow, please."
        wants = { slot = "tomorrow 3pm" }
        [[user]]
        label = "stop"
        say = "Actually, stop. Don't book it."
        after = "tool_call"
        """,
    )
    heeds = project.agent('import time\ndef book_slot(slot): return time.sleep(5) or {"status": "cancelled"}')
    project.run(heeds, scenario="stopped.toml", exits=0)
