#!/usr/bin/env python3
"""Prints the cycles, area and clock of C kernels on an iCE40 HX8K, as a Markdown table.

    benches/ice40.py [-O0] fixtures/hls/kernels/*.c

Each file has a function `kernel` and a `main`. Arguments that start with `-` go to `rivus hls`.
It needs Icarus or Verilator, Yosys and nextpnr-ice40. RIVUS names the binary.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

RIVUS = os.path.abspath(os.environ.get("RIVUS", "target/release/rivus"))
PLACE = "nextpnr-ice40 -q --hx8k --package ct256 --seed 1 --json chip.json --report timing.json"
LOGIC_CELLS = 7680


def run(command: list[str], work: Path) -> None:
    done = subprocess.run(command, cwd=work, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")


def read(path: Path) -> Any:
    return json.loads(path.read_text())


def harness(ports: dict[str, Any]) -> str:
    """A kernel has more ports than the chip has pins, so each port gets a register instead."""
    widths, wires = {"input": 0, "output": 0}, [".clock(clock)"]
    for name, port in ports.items():
        if name != "clock":
            side, width = port["direction"], len(port["bits"])
            wires.append(f".{name}({side}s[{widths[side]} +: {width}])")
            widths[side] += width
    return f"""module chip (input clock, input in, output out);
      reg [{widths["input"]}:0] inputs;
      wire [{widths["output"] - 1}:0] outputs;
      reg [{widths["output"] - 1}:0] caught;
      always @(posedge clock) {{inputs, caught}} <= {{inputs, in, outputs}};
      assign out = ^caught;
      kernel kernel ({", ".join(wires)});
    endmodule"""


def measure(source: Path, flags: list[str], work: Path) -> list[str]:
    hls = [RIVUS, "hls", str(source.resolve()), "--top", "kernel", "-o", ".", "--cosim"]
    run([*hls, "--memory-latency=10", "--report", "report.json", *flags], work)
    run(["yosys", "-q", "-p", "synth_ice40 -top kernel -json kernel.json", "kernel.v"], work)
    kernel = read(work / "kernel.json")["modules"]["kernel"]
    cells = [cell["type"] for cell in kernel["cells"].values()]
    area = [sum(cell.startswith(kind) for cell in cells) for kind in ("SB_LUT", "SB_DFF", "SB_RAM")]
    row = [source.stem, *(f"{n:,}" for n in (read(work / "report.json")["cycles"], *area))]
    if max(area) > LOGIC_CELLS:
        return [*row, "too big"]

    (work / "chip.v").write_text(harness(kernel["ports"]))
    script = "read_json kernel.json; read_verilog chip.v; delete =SB_* =ICESTORM_*; synth_ice40 -top chip -json chip.json"
    run(["yosys", "-q", "-p", script], work)
    run(PLACE.split(), work)
    (clock,) = read(work / "timing.json")["fmax"].values()
    return [*row, f"{clock['achieved']:.0f}"]


def main() -> None:
    flags = [argument for argument in sys.argv[1:] if argument.startswith("-")]
    sources = [Path(argument) for argument in sys.argv[1:] if argument not in flags]
    if not sources:
        sys.exit(__doc__)
    print("| Kernel | Cycles | LUTs | Flip-flops | Block RAMs | MHz |\n|---|--:|--:|--:|--:|--:|")
    for source in sources:
        with tempfile.TemporaryDirectory() as work:
            print("|", " | ".join(measure(source, flags, Path(work))), "|", flush=True)


if __name__ == "__main__":
    main()
