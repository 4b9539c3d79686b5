#!/usr/bin/env python3
"""Measures a built-in device, and prints its file.

    benches/devices.py ecp5 > src/device/ecp5.json

Each operator is synthesized and placed alone, between registers. It needs Yosys, and nextpnr for
ice40 and ecp5.
"""

import json
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

sys.dont_write_bytecode = True
from chips import CHIPS, Chip, period, synthesize

# What the data sheets say.
FACTS: dict[str, dict[str, Any]] = {
    "ice40": {"lut_inputs": 4, "dsp": None, "ram": {"bits": 4096, "word_bits": 16, "is_true_dual": False, "lut_bits": 0}},
    "ecp5": {
        "lut_inputs": 4,
        "dsp": {"bits": [18, 18], "accumulates": False, "luts": 600},
        "ram": {"bits": 18432, "word_bits": 36, "is_true_dual": True, "lut_bits": 11},
    },
    "xilinx7": {
        "lut_inputs": 6,
        "dsp": {"bits": [25, 18], "accumulates": True, "luts": 240},
        "ram": {"bits": 18432, "word_bits": 36, "is_true_dual": True, "lut_bits": 48},
    },
}
OPERATORS = {
    "add": ("a + b", (4, 16, 64)),
    "increment": ("a + 5", (4, 64)),
    "compare": ("a < b", (4, 16, 64)),
    "equal": ("a == b", (4, 16, 64)),
    "shift": ("a >> b[$clog2(BITS)-1:0]", (4, 16, 64)),
    "multiply": ("a * b", (4, 8, 16)),
}
# In a whole circuit, wires are longer than around an operator that stands alone.
CROWDING = 1.2
LEVELS = 3


def measure(chip: Chip, bits: int, body: str, work: Path, flags: str = "") -> tuple[float, int]:
    """The period and the LUTs of `body`, which sets `y` from `a` and `b`."""
    (work / "probe.v").write_text(f"""module probe (input clock, input in, output reg [{min(bits, 64) - 1}:0] y);
      localparam BITS = {bits};
      reg [BITS-1:0] a, b;
      // The attribute keeps them out of shift registers.
      (* keep *) always @(posedge clock) {{a, b}} <= {{a, b, in}};
      {body}
    endmodule""")
    luts = synthesize(chip, "probe.v", "probe", work, flags).luts
    return period(chip, "probe", work, 2) * (CROWDING if chip.placement else 1), luts


def device(name: str, work: Path) -> dict[str, Any]:
    chip, facts = CHIPS[name], FACTS[name]

    def logic(expression: str, bits: int, flags: str = "") -> tuple[float, int]:
        return measure(chip, bits, f"always @(posedge clock) y <= {expression};", work, flags)

    # Each further level of a tree of exclusive ors is one LUT, with its wire.
    one, several = (logic("^a", facts["lut_inputs"] ** levels, chip.plain_luts)[0] for levels in (1, LEVELS))
    lut = (several - one) / (LEVELS - 1)
    bare = one - lut

    def point(expression: str, bits: int) -> dict[str, float]:
        time, luts = logic(expression, bits, f"{chip.no_dsps} {chip.plain_luts}")
        return {"bits": bits, "delay": round(max(time - bare, lut), 2), "luts": luts}

    if dsp := facts["dsp"]:
        wide, narrow = dsp["bits"]
        # A LUT at each end keeps the registers out of the block, so that its whole path counts.
        product = f"$signed(a[{wide - 1}:0] ^ b[{wide}:1]) * $signed(b[{narrow - 1}:0] ^ a[{narrow}:1]) ^ $signed(a)"
        dsp["delay"] = round(logic(product, wide + narrow)[0] - 2 * logic("a ^ b", 4)[0] + bare, 2)
    memory = """reg [15:0] cells [0:1023]; reg [15:0] word;
      always @(posedge clock) begin if (in) cells[a[9:0]] <= b; else word <= cells[b[9:0]]; y <= word ^ a; end"""
    facts["ram"]["delay"] = round(measure(chip, 16, memory, work)[0] - one, 2)
    operators = {key: [point(text, bits) for bits in widths] for key, (text, widths) in OPERATORS.items()}
    return {"registers": round(bare, 2), "lut": round(lut, 2), **facts, "operators": operators}


def main() -> None:
    if len(sys.argv) != 2 or sys.argv[1] not in CHIPS:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as work:
        text = json.dumps(device(sys.argv[1], Path(work)), indent=2)
    # A point fits on a line.
    print(re.sub(r"[{\[][^{}\[\]]*[}\]]", lambda match: " ".join(match[0].split()), text))


if __name__ == "__main__":
    main()
