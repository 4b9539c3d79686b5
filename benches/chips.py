"""What Yosys and nextpnr make of a design on each built-in device."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple


class Chip(NamedTuple):
    synthesis: str
    no_dsps: str
    plain_luts: str
    # Empty if no open tool places it.
    placement: str


CHIPS = {
    "ice40": Chip("synth_ice40", "", "", "nextpnr-ice40 --hx8k --package ct256"),
    "ecp5": Chip("synth_ecp5", "-nodsp", "-nowidelut", "nextpnr-ecp5 --45k --package CABGA381 --speed 6"),
    "xilinx7": Chip("synth_xilinx -flatten -noiopad -noclkbuf", "-nodsp", "-nowidelut", ""),
}
# How many LUTs a cell takes, by the start of its name.
LUTS = {
    "SB_LUT4": 1, "LUT": 1, "INV": 1, "SRL": 1, "CCU2C": 2, "TRELLIS_DPR16X4": 6,
    "RAM32X1D": 2, "RAM64X1D": 2, "RAM32M": 4, "RAM64M": 4, "RAM128X1D": 4, "RAM256X1S": 4,
}  # fmt: skip
FLIP_FLOPS = {"SB_DFF": 1, "TRELLIS_FF": 1, "FD": 1}
DSPS = {"MULT18X18D": 1, "DSP48E1": 1}
RAMS = {"SB_RAM40": 1, "DP16KD": 1, "PDPW16KD": 1, "RAMB18": 1, "RAMB36": 2}
# Without a placement, each wire from cell to cell takes as long as Yosys assumes when it maps for speed.
WIRE_NS = 0.3
XILINX_DELAYS = "read_verilog -lib -specify -overwrite +/xilinx/cells_sim.v; hierarchy"


class Area(NamedTuple):
    luts: int
    flip_flops: int
    dsps: int
    rams: int


def run(command: list[str], work: Path) -> str:
    done = subprocess.run(command, cwd=work, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout


def synthesize(chip: Chip, source: str, top: str, work: Path, flags: str = "", timed: bool = True) -> Area:
    """If it is `timed`, `period` can follow."""
    timing = f"write_json {top}.json" if chip.placement else f"{XILINX_DELAYS}; tee -o {top}.sta sta"
    script = f"{chip.synthesis} {flags} -top {top}; tee -o area.json stat -json; {timing if timed else ''}"
    run(["yosys", "-q", "-p", script, source], work)
    text = (work / "area.json").read_text()
    counts = {cell: int(count) for cell, count in re.findall(r'"([A-Z]\w+)": (\d+)', text)}

    def total(sizes: dict[str, int]) -> int:
        return sum(n * size for kind, n in counts.items() for start, size in sizes.items() if kind.startswith(start))

    return Area(*map(total, (LUTS, FLIP_FLOPS, DSPS, RAMS)))


def period(chip: Chip, top: str, work: Path, asked: float) -> float:
    """The nanoseconds of the longest path between registers."""
    if not chip.placement:
        return unplaced_period(top, work)
    flags = f"-q --seed 1 --timing-allow-fail --freq {1000 / asked} --json {top}.json --report timing.json"
    run([*chip.placement.split(), *flags.split()], work)
    (clock,) = json.loads((work / "timing.json").read_text())["fmax"].values()
    return 1000 / float(clock["achieved"])


def unplaced_period(top: str, work: Path) -> float:
    log = (work / f"{top}.sta").read_text()
    path = log[log.index("Latest arrival time") :]
    cells = re.findall(r"\((\w+)\.(\w+)", path[: path.index("histogram")])
    wires = sum(port not in ("CI", "S") and "MUXF" not in cell for cell, port in cells)
    return int(re.findall(r" is (\d+)", path)[0]) / 1000 + WIRE_NS * wires
