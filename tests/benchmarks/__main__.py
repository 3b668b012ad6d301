"""`python -m tests.benchmarks [TOPIC...]` measures, and prints a Markdown table."""

import importlib
import os
import sys

from tests.benchmarks.figure import Figure

SPEED_TOPICS = ["search", "step", "latency", "recovery", "service", "reading", "study", "commands"]


def main():
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # for us and for the peers alike
    print("|", " | ".join(Figure._fields), "|")
    print("|---" * len(Figure._fields) + "|")
    for topic in sys.argv[1:] or SPEED_TOPICS:
        for figure in importlib.import_module(f"tests.benchmarks.{topic}").measure():
            print("|", " | ".join(figure), "|", flush=True)


if __name__ == "__main__":
    main()
