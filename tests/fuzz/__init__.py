"""Coverage-guided fuzzers, run by `make fuzz`. What they find becomes an ordinary test."""

import sys
from pathlib import Path

import atheris


def fuzz(name, target, seeds):
    """Run libFuzzer with the flags of the command line. Its corpus and findings stay in .cache/fuzz."""
    folder = Path(__file__).parents[2] / ".cache" / "fuzz" / name
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"seed-{number}").write_bytes(seed)
    flags = ["-timeout=10", "-max_len=8000", f"-artifact_prefix={folder}-", *sys.argv[1:]]
    atheris.Setup([name, str(folder), *flags], target)
    atheris.Fuzz()
