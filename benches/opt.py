#!/usr/bin/env python3
"""Prints what `rivus opt` leaves and costs beside `opt-19`, as rows of a Markdown table.

    benches/opt.py suite/*.ll              # -O2 against -O2: one row for all the files
    benches/opt.py -O3 suite/*.ll          # -O3 against -O2
    benches/opt.py --executed suite/*.ll   # what whole programs execute after -O2 and -O3, over LLVM's
    benches/opt.py --cne suite/*.ll        # -p cne,dne against -passes=gvn,adce
    benches/opt.py -O0 suite/*.ll          # a plain round trip, beside opt's
    benches/opt.py --shapes [NAME...]      # the shapes of shapes.py, each at two sizes

Each time is the least of three runs. It needs opt-19 and GNU time, and for --executed also llc-19,
clang-19 and valgrind. RIVUS names the binary.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

sys.dont_write_bytecode = True
from shapes import SHAPES

RIVUS = os.environ.get("RIVUS", "target/release/rivus")
# What rivus and opt are told.
MODES = {
    "O2": ("-O2", "-O2"),
    "O3": ("-O3", "-O2"),
    "cne": ("-pcne,dne", "-passes=gvn,adce"),
    "O0": ("-O0", "-passes=verify"),
}
WITHOUT_VECTORS = ["opt-19", "-S", "-O2", "-vectorize-loops=false", "-vectorize-slp=false"]
INSTRUCTION = re.compile(rb"^  [^\s;\]#](?!.*@llvm\.dbg\.)", re.MULTILINE)
RUNS = 3


class Cost(NamedTuple):
    seconds: float
    mebibytes: int
    instructions: int


def instructions(module: Path) -> int:
    return len(INSTRUCTION.findall(module.read_bytes()))


def measure(command: list[str], module: Path, work: Path) -> Cost:
    """GNU time gives the memory, since a child of this process would start with Python's."""
    output, peak, seconds = work / "out.ll", work / "peak", []
    for _ in range(RUNS):
        process = subprocess.Popen(["time", "-f%M", "-o", peak, *command, module, "-o", output])
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{command[0]} failed on {module}")
        seconds.append(usage.ru_utime + usage.ru_stime)
    return Cost(min(seconds), round(int(peak.read_text()) / 1024), instructions(output))


def ours(mode: str, module: Path, work: Path) -> Cost:
    return measure([RIVUS, "opt", MODES[mode][0]], module, work)


def theirs(mode: str, module: Path, work: Path) -> Cost:
    return measure(["opt-19", "-S", MODES[mode][1]], module, work)


def total(costs: tuple[Cost, ...]) -> Cost:
    seconds, mebibytes, counts = zip(*costs)
    return Cost(sum(seconds), max(mebibytes), sum(counts))


def print_suite(mode: str, modules: list[Path], work: Path) -> None:
    pairs = [(ours(mode, module, work), theirs(mode, module, work)) for module in modules]
    rivus, opt = map(total, zip(*pairs))
    print("| In | rivus | opt | CPU s, rivus / opt | MiB, rivus / opt |\n|--:|--:|--:|--:|--:|")
    print(
        f"| {sum(map(instructions, modules)):,} | {rivus.instructions:,} | {opt.instructions:,} "
        f"| {rivus.seconds:.2f} / {opt.seconds:.2f} | {rivus.mebibytes} / {opt.mebibytes} |"
    )


def executed(optimizer: list[str], module: Path, work: Path) -> tuple[int, bytes]:
    """How many instructions the optimized program's process runs, and what it prints."""
    ir, code, program, counts = (work / name for name in ("out.ll", "out.o", "program", "counts"))
    subprocess.check_call([*optimizer, module, "-o", ir])
    subprocess.check_call(["llc-19", "-O2", "-relocation-model=pic", "-filetype=obj", ir, "-o", code])
    subprocess.check_call(["clang++-19", "-Wl,--as-needed", code, "-o", program])
    counter = ["valgrind", "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={counts}"]
    run = subprocess.run([*counter, program], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return int(counts.read_text().rpartition("summary:")[2]), b"%d %s" % (run.returncode, run.stdout)


def print_executed(modules: list[Path], work: Path) -> None:
    ratios: dict[str, list[float]] = {"-O2": [], "-O3": []}
    for module in modules:
        count, expected = executed(WITHOUT_VECTORS, module, work)
        for level, column in ratios.items():
            own, printed = executed([RIVUS, "opt", level], module, work)
            if printed != expected:
                sys.exit(f"{module} prints something else after {level}")
            column.append(own / count)
    cells = (f"{statistics.geometric_mean(column):.2f} | {max(column):.2f}" for column in ratios.values())
    print("| Programs | `-O2` | worst | `-O3` | worst |\n|--:|--:|--:|--:|--:|")
    print(f"| {len(modules)} | {' | '.join(cells)} |")


def print_shapes(names: list[str], work: Path) -> None:
    print("| Shape | Size | `cne,dne`: growth | Against `opt` | `-O2`: growth |\n|---|--:|--:|--:|--:|")
    small, large = work / "small.ll", work / "large.ll"
    for name in names:
        shape, size = SHAPES[name]
        small.write_text(shape(size // 10))
        large.write_text(shape(size))
        cne, full = ([ours(mode, it, work).seconds for it in (small, large)] for mode in ("cne", "O2"))
        ratio = cne[1] / theirs("cne", large, work).seconds
        print(f"| {name} | {size:,} | {cne[1] / cne[0]:.1f} | {ratio:.2f} | {full[1] / full[0]:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("modules", nargs="*", type=Path)
    parser.add_argument("--cne", dest="mode", action="store_const", const="cne", default="O2")
    parser.add_argument("-O0", dest="mode", action="store_const", const="O0")
    parser.add_argument("-O3", dest="mode", action="store_const", const="O3")
    parser.add_argument("--executed", action="store_true")
    parser.add_argument("--shapes", nargs="*", choices=SHAPES)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        if options.shapes is not None:
            print_shapes(options.shapes or list(SHAPES), Path(work))
        elif options.modules and options.executed:
            print_executed(options.modules, Path(work))
        elif options.modules:
            print_suite(options.mode, options.modules, Path(work))
        else:
            parser.error("give .ll files or --shapes")


if __name__ == "__main__":
    main()
