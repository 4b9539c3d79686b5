#!/usr/bin/env python3
"""Prints how much of `-O2` `--validate` proves, and at what cost, as a row of a Markdown table.

    benches/validate.py suite/*.ll

A change is one function that one pass has edited. Each time is the least of three runs. What is not
proved follows, by pass. RIVUS names the binary.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

RIVUS = os.environ.get("RIVUS", "target/release/rivus")
RUNS = 3


def seconds(arguments: list[str]) -> float:
    process = subprocess.Popen([RIVUS, "opt", *arguments], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"rivus opt {' '.join(arguments)} failed")
    return usage.ru_utime + usage.ru_stime


def main(modules: list[str], work: Path) -> None:
    plain, validated, changes = 0.0, 0.0, 0
    unproved: Counter[str] = Counter()
    for module in modules:
        arguments = [module, "-o", str(work / "out.ll"), "--stats", str(work / "stats.json")]
        plain += min(seconds(arguments) for _ in range(RUNS))
        validated += min(seconds([*arguments, "--validate"]) for _ in range(RUNS))
        for record in json.loads((work / "stats.json").read_text())["passes"]:
            verdicts = [finding["verdict"] for finding in record.get("findings", [])]
            changes += len(verdicts)
            unproved.update(record["name"] for verdict in verdicts if verdict != "proved")
    proved = changes - unproved.total()
    print("| Changes | Proved | CPU s, with / without | Ratio |\n|--:|--:|--:|--:|")
    print(
        f"| {changes:,} | {proved:,} ({100 * proved / max(changes, 1):.1f} %) "
        f"| {validated:.2f} / {plain:.2f} | {validated / plain:.1f} |"
    )
    print(", ".join(f"{name} {count}" for name, count in unproved.most_common()))


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1:], Path(folder))
