import pytest

from hermes_tool_policy.common.errors import BadFile
from hermes_tool_policy.common.yamlfile import MAX_BYTES, parse

CLEAN = "mode: enforce\nlimits:\n  run_cap_s: 2700\n"


def settings(data):
    top = parse(data, "f.yaml").fields(["mode", "limits"])
    return top["mode"].choice(["observe", "enforce"]), top["limits"].fields(["run_cap_s"])["run_cap_s"].integer()


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-32"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        b'---\nMode : " Enforce "  \nLIMITS:\n  run-cap-s: "2_700.0"\n---\n',
        b'{\n\t"mode": "enforce",\n\t"limits": {"run_cap_s": 2700}\n}',
        b"mode: enforce\nlimits:\n  <<: {run_cap_s: 1}\n  run_cap_s: 2700\n",
    ],
)
def test_files_as_people_save_them_mean_the_same(data):
    assert settings(data) == ("enforce", 2700)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"mode: enforce\nlimit: 1\n", "f.yaml:2: limit: unknown key; did you mean 'limits'?"),
        (b"mode: enforse\n", "f.yaml:1: mode: unknown value 'enforse'; did you mean 'enforce'?"),
        (b"mode: a\nmode: b\n", "f.yaml:2: mode: duplicate key, also on line 1"),
        (b"mode: a\nMode: b\n", "f.yaml:2: Mode: duplicate key, also on line 1"),
        (b"limits:\n\trun_cap_s: 1\n", "f.yaml:2: YAML does not allow a tab here"),
        (CLEAN.replace("2700", "2,700").encode(), "f.yaml:3: limits.run_cap_s: expected a plain number"),
        (CLEAN.replace("2700", "-1").encode(), "must be at least 0"),
        (CLEAN.replace("2700", "9" * 5000).encode(), "too large"),
        (b"a: 1\nmode: \xe9\n", "f.yaml:2: not UTF-8"),
        (b"a: 1\nmode: a\0b\n", "f.yaml:2: not valid YAML: unacceptable character #x0000"),
        ("mode:\xa0enforce\nlimits: 1\n".encode(), "f.yaml:1: a no-break space"),
        (b"```yaml\nmode: enforce\n```\n", "f.yaml:1: this is a Markdown fence"),
        (b"mode: **/.env\n", "in quotes"),
        (b"mode: a\n---\nmode: b\n", "second YAML document"),
        (b"#" * (MAX_BYTES + 1), "larger than the limit"),
        (b"[" * 100_000, "nested more than"),
        (b"a0: &a0 [x]\n" + b"".join(b"a%d: &a%d [*a%d]\n" % (n + 1, n + 1, n) for n in range(99)), "nested more than"),
        (
            b"a0: &a0 [x]\n" + b"".join(b"a%d: &a%d [%s]\n" % (n + 1, n + 1, b"*a%d," % n * 9) for n in range(12)),
            "counting aliases as expanded",
        ),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_mistake_is_named_with_its_place(data, message):
    with pytest.raises(BadFile) as caught:
        settings(data)
    assert message in str(caught.value)


def test_data_is_typed_as_in_json():
    node = parse(b'{a: 007, b: 7, c: "7", d: no, e: true, f: ~, g: 1.5, h: "\\ud83d\\ude00"}', "f")
    assert node.data() == {"a": "007", "b": 7, "c": "7", "d": "no", "e": True, "f": None, "g": 1.5, "h": "😀"}
