#!/usr/bin/env python3
"""Prints what the pass `rewrite` gains for a target, against the same pipeline without it.

    benches/rewrite.py opt fixtures/*/programs/*.c
    benches/rewrite.py mpc fixtures/mpc/workloads/*/*.c
    benches/rewrite.py hls fixtures/hls/kernels/*.c

Arguments that start with `-` go to rivus. `hls` compiles the function `kernel`, and needs Yosys.
RIVUS names the binary.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

RIVUS = os.path.abspath(os.environ.get("RIVUS", "target/release/rivus"))

Figures = dict[str, int]


def run(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout


def opt(arguments: list[str], _: Path) -> Figures:
    code = run([RIVUS, "opt", *arguments, "--emit=ll"])
    hard = re.findall(r"= (?:mul|[su]div|[su]rem) ", code)
    return {"Instructions": len(re.findall(r"^  [%a-z]", code, re.M)), "Products and quotients": len(hard)}


def mpc(arguments: list[str], work: Path) -> Figures:
    run([RIVUS, "mpc", *arguments, "-o", str(work), f"--report={work}/report.json"])
    report = json.loads((work / "report.json").read_text())
    return {"Rounds": report["rounds"], "Products": report["multiplications"], "ANDs": report["ands"]}


def hls(arguments: list[str], work: Path) -> Figures:
    run([RIVUS, "hls", *arguments, "--top=kernel", "-o", str(work)])
    run(["yosys", "-q", "-p", f"synth_ice40 -top kernel -json {work}/cells.json", f"{work}/kernel.v"])
    cells = json.loads((work / "cells.json").read_text())["modules"]["kernel"]["cells"].values()
    kinds = {"LUTs": "SB_LUT", "Flip-flops": "SB_DFF"}
    return {name: sum(cell["type"].startswith(kind) for cell in cells) for name, kind in kinds.items()}


def show(name: str, without: Figures, having: Figures) -> None:
    changes = (f"{key} {without[key]:,} -> {having[key]:,}" for key in having)
    print(f"{name}: {'; '.join(changes)}", flush=True)


def main() -> None:
    flags = [argument for argument in sys.argv[2:] if argument.startswith("-")]
    sources = [argument for argument in sys.argv[2:] if argument not in flags]
    if not sources or sys.argv[1] not in ("opt", "mpc", "hls"):
        sys.exit(__doc__)
    measure = {"opt": opt, "mpc": mpc, "hls": hls}[sys.argv[1]]
    rows = []
    for source in sources:
        with tempfile.TemporaryDirectory() as work:
            rows.append([measure([source, *flags, *more], Path(work)) for more in (["--without=rewrite"], [])])
        show(Path(source).stem, *rows[-1])
    show("all", *({key: sum(row[key] for row in side) for key in side[0]} for side in zip(*rows)))


if __name__ == "__main__":
    main()
