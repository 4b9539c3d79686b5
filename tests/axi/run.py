#!/usr/bin/env python3
"""Tries the AXI ports against cocotbext-axi's masters, RAMs and streams, in Icarus.

    tests/axi/run.py target/debug/rivus
"""

import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

warnings.simplefilter("ignore")
from cocotb.runner import check_results_file, get_runner

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures/hls"
SOURCES = dict.fromkeys(["scale", "overlapping", "histogram", "ordered", "streamed", "wide"], "bus.c") | {"packets": "packets.cpp"}
OWN_FLAGS = {"wide": ["--port-bits", "128"]}

os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
for top, source in SOURCES.items():
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--top", top, "-o", folder, "--device", "xilinx7", "--clock-period", "10", "--interface", "axi"]
        subprocess.run([sys.argv[1], "hls", FIXTURES / source, *flags, *OWN_FLAGS.get(top, [])], check=True)
        runner = get_runner("icarus")
        runner.build(sources=[f"{folder}/{top}.v"], hdl_toplevel=top, build_dir=folder, timescale=("1ns", "1ns"))
        settings = {"COCOTB_LOG_LEVEL": "WARNING", "DRIVER": f"{folder}/{top}_driver.h"}
        check_results_file(runner.test("kernels", top, testcase=top, seed=1, extra_env=settings))
