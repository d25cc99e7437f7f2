import json
import random
from datetime import datetime, timedelta

from markdown_it import MarkdownIt

from .stores import HOSTILE, TOOL_ERRORS, ended, record, write

MONDAY = datetime.combine(datetime.now().date(), datetime.min.time()) - timedelta(days=datetime.now().weekday() + 7)
END = "Turn ended: reason={} model=m api_calls=1/90 budget=1/90 tool_turns=1 last_msg_role=assistant session={{s}}"
DONE = END.format("text_response(finish_reason=stop)")
PLANTED = {
    "missing": ['Tool read_file returned error (0.1s): {{"error": "File not found: /srv/{id}/n{n}.md"}}', DONE],
    "slow": ['Tool web_extract returned error (9.0s): {{"error": "Timed out after {n}s, request req_{id}"}}', DONE],
    "slow search": [
        'Tool web_search returned error (9.0s): {{"error": "Timed out after {n}s, request req_{id}"}}',
        DONE,
    ],
    "down": ["API call failed after 3 retries. HTTP 503: Node {n} is down | provider=custom model=m msgs={n}"],
    "key": ["Non-retryable client error: Error code: 401 - {{'error': {{'message': 'Bad key k{id}', 'type': 'x'}}}}"],
    "endless": [END.format("max_iterations_reached({n}/{n})")],
    "good": [DONE],
}


def plant(home, weeks):
    rng, lines = random.Random(1), []
    for week, counts in weeks.items():
        for name in (name for name, count in counts.items() for _ in range(count)):
            at = MONDAY + timedelta(weeks=week, minutes=rng.randrange(7 * 24 * 60 - 1) if week < 1 else 0)
            values = {"s": f"s{rng.getrandbits(40):x}", "id": f"9{rng.getrandbits(48):x}", "n": rng.randrange(2, 900)}
            start = "conversation turn: session={s} model=m provider=custom platform=cli history=0 msg='Go'"
            reply = "API call #1: model=m provider=custom in=900 out=9 total=909 latency=0.1s"
            for index, line in enumerate([start, reply, *PLANTED[name]]):
                level = (
                    "WARNING" if line.startswith("Tool") else "ERROR" if "rror" in line or "failed" in line else "INFO"
                )
                lines.append(f"{at:%F %T},{index:03} {level} [{values['s']}] run_agent: {line.format(**values)}")
    write(home / "logs" / "agent.log", sorted(lines))


def test_a_week_with_planted_modes_comes_back_as_exactly_those(me):
    week = {"missing": 7, "slow": 4, "slow search": 1, "down": 5, "key": 2, "endless": 3, "good": 28}
    plant(me.home, {-2: {"missing": 2}, -1: {"down": 1, "good": 5}, 0: week, 1: {"key": 1}})
    me.run("collect")
    answer = me.json("failures", "--week", "last")
    assert [(mode["title"], mode["count"], mode["status"]) for mode in answer["modes"]] == [
        ("Provider error: HTTP 503: Node N is down", 5, "recurring"),
        ("Out of iterations", 3, "new"),
        ("Provider error: HTTP 401: Bad key <id>", 2, "new"),
        ("Tool error in read_file: File not found: <path>", 7, "recurring"),
        ("Tool error in web_extract: Timed out after Ns, request <id>", 4, "new"),
        ("Tool error in web_search: Timed out after Ns, request <id>", 1, "new"),
    ]
    assert (answer["recurrence_rate"], answer["modes"][0]["share_of_runs"]) == (2 / 6, 0.1)
    assert len({mode["next_step"] for mode in answer["modes"]} - {None}) == 5
    assert "HTTP 401" in json.dumps(me.json("show", answer["modes"][2]["samples"][0])["why"])
    for form in ([], ["--markdown"]):
        text = me.text("failures", "--week", "last", *form)
        assert "Of 50 runs, 10 ended badly and 12 finished with tool errors" in text
        assert "Recurrence rate 33.3%" in text


def test_modes_from_records_without_error_texts(me):
    flags = [
        *(ended("error", f"local_processing_error(no row {n} in /tmp/{n}/db)") for n in (1, 22, 333)),
        *(ended("interrupted", reason) for reason in ("interrupted_by_user", "interrupted_during_api_call")),
        ended("interrupted") | {"degraded_reasons": ["near_run_cap"]},
        ended("unknown"),
        TOOL_ERRORS,
        TOOL_ERRORS | {"tools": {"terminal": 1, "patch": 1}},
    ]
    me.store([record(**flag) for flag in flags])
    assert [(mode["title"], mode["count"]) for mode in me.json("failures")["modes"]] == [
        ("Ended with an error: local_processing_error(no row N in <path>)", 3),
        ("Interrupted", 2),
        ("Died without an ending", 1),
        ("Stopped at the run cap", 1),
        ("Tool error", 1),
        ("Tool error in read_file", 1),
    ]


def test_a_quiet_week_has_no_recurrence_rate(me):
    me.store([record(at=MONDAY.timestamp())])
    answer = me.json("failures", "--week", "last")
    assert (answer["total"]["runs"], answer["modes"], answer["recurrence_rate"]) == (1, [], None)
    assert "not both" in me.refused("failures", "--week", "last", "--since", "1d")


def test_names_stay_text_in_markdown(me):
    name = HOSTILE + " **b** _i_ ![x](y) &amp; ~~s~~"
    me.store([record(agent_type=name, run_id=name, **TOOL_ERRORS | {"tools": {name: 1}})])
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(me.text("failures", "--markdown"))
    inline = [child for block in blocks for child in block.children or ()]
    assert {child.type for child in inline} == {"text", "softbreak"}
    shown = name.replace("\x1b", "\\x1b").replace("\n", "\\n")
    assert sum(shown in child.content for child in inline) == 3
