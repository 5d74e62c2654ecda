"""Times every feature through each interface, beside the plain recipe, and prints the table of docs/speed.md.

    python benchmarks/speed.py ../shared [--only runs predictions ...]

Each section is a file in timings/. It needs Linux, the dev and torch extras, and an idle machine; Docker is timed too
where an engine answers. Its runs use a scratch SIGNSMITH_HOME, and it prints no held-out score.
"""

import argparse
import importlib
import tempfile
from pathlib import Path

from timings.bench import Bench

SECTIONS = ("runs", "predictions", "scaling", "recorded", "networks", "nights", "assistant")
HEADER = ("feature", "through", "input", "time", "peak memory", "ratio")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.shared.resolve(), Path(scratch))
        bench.forget()
        try:
            for section in arguments.only:
                importlib.import_module(f"timings.{section}").timings(bench)
        finally:
            for row in (HEADER, ["---"] * len(HEADER), *bench.table()):
                print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
