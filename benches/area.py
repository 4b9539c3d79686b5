#!/usr/bin/env python3
"""Prints what C kernels take of a chip, beside rivus's estimate, as a Markdown table.

    benches/area.py --device=ecp5 --clock-period=10 --interface=bram fixtures/hls/kernels/*.c

Each file has a `main` and, unless --top=main is given, a function `kernel`. Other arguments that
start with `-` go to `rivus hls`. It needs Icarus or Verilator, Yosys, and nextpnr for ice40 and ecp5.
RIVUS names the binary.
"""

import json
import os
import re
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

sys.dont_write_bytecode = True
from chips import CHIPS, Area, period, run, synthesize

RIVUS = os.path.abspath(os.environ.get("RIVUS", "target/release/rivus"))
# The HX8K, on which ice40's circuits are placed, has so many LUTs.
ICE40_LUTS = 7680


def harness(verilog: str, top: str) -> str:
    """A kernel has more ports than the chip has pins, so each port gets a register instead."""
    head = verilog[verilog.index(f"module {top} (") :].split(");")[0]
    widths, wires = {"input": 0, "output": 0}, [".clock(clock)"]
    for side, high, name in re.findall(r"(input|output) wire (?:\[(\d+):0\] )?(\w+)", head)[1:]:
        wires.append(f".{name}({side}s[{widths[side]} +: {int(high or 0) + 1}])")
        widths[side] += int(high or 0) + 1
    return f"""{verilog}
    module chip (input clock, input in, output out);
      reg [{widths["input"]}:0] inputs;
      wire [{widths["output"] - 1}:0] outputs;
      reg [{widths["output"] - 1}:0] caught;
      always @(posedge clock) {{inputs, caught}} <= {{inputs, in, outputs}};
      assign out = ^caught;
      {top} kernel ({", ".join(wires)});
    endmodule"""


def measure(source: Path, flags: list[str], work: Path) -> tuple[dict[str, Any], Area, str]:
    top = [] if any(flag.startswith("--top=") for flag in flags) else ["--top=kernel"]
    run([RIVUS, "hls", str(source.resolve()), "-o.", "--cosim", "--report=report.json", *top, *flags], work)
    report = json.loads((work / "report.json").read_text())
    chip, module = CHIPS[report["device"]], report["module"]
    area = synthesize(chip, f"{module}.v", module, work, timed=False)
    if not chip.placement or report["device"] == "ice40" and area.luts > ICE40_LUTS:
        return report, area, ""
    (work / "chip.v").write_text(harness((work / f"{module}.v").read_text(), module))
    synthesize(chip, "chip.v", "chip", work)
    return report, area, f"{period(chip, 'chip', work, report['clock_period']):.1f}"


def main() -> None:
    flags = [argument for argument in sys.argv[1:] if argument.startswith("-")]
    sources = [Path(argument) for argument in sys.argv[1:] if argument not in flags]
    if not sources:
        sys.exit(__doc__)
    print("| Kernel | Cycles | LUTs | estimate | Flip-flops | DSPs | estimate | RAMs | ns |\n|---|" + "--:|" * 8)
    errors = []
    for source in sources:
        with tempfile.TemporaryDirectory() as work:
            report, area, time = measure(source, flags, Path(work))
        own = report["estimate"]
        counts = (report["cycles"], area.luts, own["luts"], area.flip_flops, area.dsps, own["dsps"], area.rams)
        print("|", " | ".join([source.stem, *(f"{count:,}" for count in counts), time]), "|", flush=True)
        errors.append(abs(own["luts"] / area.luts - 1))
    print(f"The estimate of LUTs is off by {statistics.median(errors):.0%} in the median.")


if __name__ == "__main__":
    main()
