"""`changes` on hand-made sessions. test_causes_in_hermes.py has real ones."""

import pytest

from tests.support.stores import State

from .stores import DAY, HOUR, NOW, REGRESSED, record, stamp, write

START = round(NOW - 10 * DAY)
HINT = "[IMPORTANT: You are running as a scheduled cron job. Never combine [SILENT] with content.]\n\n"
NOTES = f"{'═' * 46}\nMEMORY (your personal notes) [1% — 20/2,200 chars]\n{'═' * 46}\n"


class History:
    """Runs an hour apart, each with a session."""

    def __init__(self, me):
        self.me, self.state, self.records = me, State(me.home), []

    def run(self, job="cron:a", soul="Be brief.", *, model="local", cwd="/a", extra="", sent=HINT + "Go", **fields):
        number = len(self.records)
        at, platform = START + number * HOUR, job.partition(":")[0]
        session = f"{platform}_{number}"
        prompt = f"{soul}\n\nCurrent working directory: {cwd}\n\n{extra}\n\n"
        self.state.session(session, at, system_prompt=f"{prompt}Conversation started: day {number}\nModel: {model}")
        self.state.message(session, at, "user", sent)
        fields = {"agent_type": job, "platform": platform, "models": [model], **fields}
        self.records.append(record(at=at, run_id=f"r{number}", session_id=session, **fields))
        self.me.store(self.records)

    def changes(self, *filters):
        return [(one["run_id"], one["jobs"], one["diff"]) for one in self.me.json("changes", *filters)]


@pytest.fixture
def history(me):
    return History(me)


def test_an_edit_is_listed_once_with_all_jobs_and_so_is_its_undoing(history):
    for soul in ("A", "A\nB", "A"):
        history.run("cron:a", soul)
        history.run("cli", soul, extra="You are in a terminal.")
    assert history.changes() == [("r2", ["cron:a", "cli"], "+B"), ("r4", ["cron:a", "cli"], "-B")]
    assert history.changes("--type", "cli") == history.changes()
    assert history.changes("--since", stamp(START + 4 * HOUR)) == history.changes()[1:]


def test_a_rare_job_that_meets_two_edits_at_once_adds_none(history):
    history.run("cron:weekly", "A")
    for soul in "ABC":
        history.run("cron:a", soul)
    history.run("cron:weekly", "C")
    both = ["cron:a", "cron:weekly"]
    assert history.changes() == [("r2", both, "-A\n+B"), ("r3", both, "-B\n+C")]


def test_date_directory_notes_script_output_and_a_fallback_are_no_change(history):
    history.run(sent=f"{HINT}## Script Output\nData.\n\n```\n1\n```\n\nGo")
    history.run(extra=f"{NOTES}Likes tea.\n\nAnd cake.", sent=f"{HINT}## Script Error\nFailed.\n\n```\n```\n```\n\nGo")
    history.run(cwd="/b", extra="# Project Context\n\n## AGENTS.md\n\nUse tabs.", models=["local", "hosted"])
    history.run(sent=f"{HINT}## Job notepad (persistent)\nUpdate it.\n\n- seen: 4\n\nGo\n\n## Run Context\nonce")
    assert history.changes() == []
    assert "No change shows in 4 runs" in history.me.run("changes").stderr


def test_a_project_file_and_lines_that_only_look_like_hermes_own_are_changes(history):
    for word in ("one", "two"):
        history.run(soul=f"Model: {word}\nTimezone: {word}", extra=f"# Project Context\n\n{word}")
    assert history.changes()[0][2] == "-Model: one\n-Timezone: one\n+Model: two\n+Timezone: two\n-one\n+two"


def test_a_new_model_is_one_change_and_needs_no_state_db(history):
    history.run(model="a", extra="# Tool-use enforcement\nYou MUST use your tools.")
    history.run(model="b")
    assert history.changes() == [("r1", ["cron:a"], "-a\n+b")]
    history.me.configure("hermes_stores: false")
    assert history.changes() == [("r1", ["cron:a"], "-a\n+b")]
    assert "prompts and skills in profile default are not known" in history.me.run("changes").stderr


def test_models_that_take_turns_in_chats_are_listed_once(history):
    for model in "abababab":
        history.run("cli", model=model)
    assert history.changes() == [("r1", ["cli"], "-a\n+b")]


def test_a_renamed_job_keeps_its_history_and_a_diff_is_masked_text(history):
    history.run("cron:old", job_id="j")
    history.run("cron:new", job_id="j", sent=HINT + "Go\n\x1b[2J token=hunter2")
    assert history.changes() == [("r1", ["cron:new"], "+\x1b[2J token=<secret>")]
    assert "+\\x1b[2J" in history.me.text("changes")


def test_other_tools_and_a_new_policy_revision(history):
    for _ in range(4):
        history.run()
    lines = [{"ts": stamp(START + n * HOUR + 5), "session_id": f"cron_{n}"} for n in range(4)]
    folder = history.me.home / "tool-policy"
    requests = [
        line | {"event": "pre_api_request", "tool_count": n} for line, n in zip(lines, (9, 7, 7, 7), strict=True)
    ]
    write(folder / "metrics.jsonl", requests)
    write(folder / "decisions.jsonl", [line | {"policy_rev": rev} for line, rev in zip(lines, "xxyy", strict=True)])
    assert history.changes() == [
        ("r1", ["cron:a"], "-9 tools offered\n+7 tools offered"),
        ("r2", ["cron:a"], "-revision x\n+revision y"),
    ]


def test_compare_takes_a_change_and_a_regression_names_it(me, history):
    for number in range(12):
        history.run(input_tokens=10_000 + number)
    history.run("cron:other")
    me.run("mark", "longer prompt", "--at", START + 12 * HOUR)
    for number in range(12):
        history.run(sent=HINT + "Go\nRead it all", input_tokens=30_000 + number, **REGRESSED)
    history.run(soul="Later.", sent=HINT + "Go\nRead it all", input_tokens=30_000)
    change, later = me.json("changes")
    assert (change["mark"], later["mark"]) == ("longer prompt", None)
    for typed in (change["id"], change["at"]):
        assert me.json("compare", "--at", typed)["verdict"] == "worse"
    assert [arm["runs"] for arm in me.json("compare", "--at", change["id"])["arms"]] == [12, 12]
    assert me.json("compare", "--at", "last-change")["at"] == later["at"]
    assert "fits 0 changes" in me.refused("compare", "--at", "c-00000000")
    assert me.json("show", "r20")["lead"]["diff"] == "+Read it all"
    assert {run["lead"]["at"] for run in me.json("report")["regressions"]} == {change["at"]}
    for command in (["show", "r20"], ["report", "--all"]):
        assert "A lead, not proof" in me.text(*command)


def test_the_arms_at_a_change_end_at_the_jobs_other_changes(me, history):
    for soul, tokens, job in (("A", 9000, "cron:a"), ("B", 24_000, "cron:a"), ("C", 15_000, "cron:renamed")):
        for number in range(9):
            history.run(job, soul, job_id="a1", input_tokens=tokens + number)
    first, last = (change["id"] for change in me.json("changes"))
    for change, verdict, neighbour in ((first, "worse", last), (last, "better", first)):
        answer = me.json("compare", "--at", change)
        assert (answer["verdict"], [arm["runs"] for arm in answer["arms"]]) == (verdict, [9, 9])
        assert neighbour in answer["notes"][0]
    assert me.json("compare", "--at", last, "--since", "30d")["arms"][0]["runs"] == 18


def test_an_edit_of_nothing_but_masked_text_is_still_a_change(history):
    for commit in ("3f9a" * 10, "3f9a" * 10, "77b1" * 10):
        history.run(sent=f"{HINT}Review commit {commit}")
    assert history.changes() == [("r2", ["cron:a"], "-<secret>\n+<secret>")]


def test_a_long_line_is_cut_down_to_its_edited_words(history):
    steps = [f"Check host number {number} and note its state." for number in range(40)]
    for first, second in (("briefly", "Monday"), ("in full", "Friday")):
        history.run(
            sent=HINT + " ".join([*steps[:15], f"Answer {first}.", *steps[15:30], f"Skip {second}.", *steps[30:]])
        )
    old, new = (line for line in history.me.text("changes").splitlines() if line.startswith(("    -", "    +")))
    assert "Answer briefly." in old and "Skip Monday." in old and len(old) < 200
    assert "Answer in full." in new and "Skip Friday." in new and len(new) < 200
    assert steps[0] in history.me.text("changes", "--full")


@pytest.mark.parametrize(
    ("start", "old", "new"),
    [
        ("检查每台主机的状态。" * 40, "星期一", "星期五"),
        ("Do it well. " * 90, "Monday", "Friday"),
        ("x" * 500, "ab", "cd"),
    ],
)
def test_the_edit_shows_after_text_without_spaces_or_that_repeats(history, start, old, new):
    for word in (old, new):
        history.run(sent=HINT + start + word + start)
    shown = history.me.text("changes")
    assert old in shown and new in shown


def test_many_removed_lines_leave_room_for_the_added_ones(history):
    for word in ("old", "new"):
        history.run(sent=HINT + "\n".join(f"{word} {number}" for number in range(30)))
    shown = history.me.text("changes")
    assert (shown.count("-old"), shown.count("+new")) == (6, 6)
