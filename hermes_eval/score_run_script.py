"""The installed `score-run`: `python -m hermes_eval.score_run`, with orjson's speed if it is there."""

from . import score_run
from .scoring.record import Record


def main() -> int:
    """Run the command and return its exit code."""
    try:
        import orjson
    except ImportError:
        return score_run.main()

    def encode(record: Record) -> str:
        try:
            return orjson.dumps(record).decode("ascii")
        except (TypeError, ValueError):  # other text is escaped, so that it is safe in any terminal and locale
            return score_run.as_line(record)

    return score_run.main(encode)
