"""One cocotb test for each kernel. The registers' offsets come from the generated header."""

import os
import random
import re
import struct
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotb.utils import get_sim_time
from cocotbext.axi import (
    AxiBus,
    AxiLiteBus,
    AxiLiteMaster,
    AxiRam,
    AxiResp,
    AxiStreamBus,
    AxiStreamFrame,
    AxiStreamSink,
    AxiStreamSource,
)

HEADER = Path(os.environ["DRIVER"]).read_text()
OFFSETS = {name: int(value, 0) for name, value in re.findall(r"#define [A-Z]+_(\w+) (0x\w+|\d)", HEADER)}
PERIOD = 10
HIGH = 5 << 32
test = cocotb.test(timeout_time=5, timeout_unit="ms")


def pauses():
    while True:
        yield from [random.random() < 0.3] * random.choice([1, 1, 2, 9])


def channels(port):
    sides = (port.read_if, port.write_if)
    return [getattr(it, f"{name}_channel") for it in sides for name in ("ar", "r", "aw", "w", "b") if hasattr(it, f"{name}_channel")]


def stall(*ports, on=True):
    for channel in [it for port in ports for it in channels(port)]:
        channel.set_pause_generator(pauses() if on else None)
        channel.pause = False


def pack(words):
    return struct.pack(f"<{len(words)}I", *(word % 2**32 for word in words))


class System:
    def __init__(self, dut, *memories):
        self.dut = dut
        cocotb.start_soon(Clock(dut.clock, PERIOD, "ns").start())
        self.host = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axi_control"), dut.clock, dut.reset)
        self.rams = []
        for name in memories:
            storage = self.rams[0].mem if self.rams else None
            self.rams.append(AxiRam(AxiBus.from_prefix(dut, f"m_axi_{name}"), dut.clock, dut.reset, size=2**40, mem=storage))

    async def reset(self):
        self.dut.reset.value = 1
        await ClockCycles(self.dut.clock, 3)
        self.dut.reset.value = 0
        await self.host.write_dword(OFFSETS["INTERRUPT"], 1)

    async def start(self, **registers):
        for name, value in registers.items():
            size = 8 if name.endswith("BASE") else 4
            await self.host.write(OFFSETS[name], value.to_bytes(size, "little"))
        await self.host.write_dword(OFFSETS["CONTROL"], 1)

    async def call(self, status="DONE", **registers):
        """Gives the cycles that it takes."""
        await self.start(**registers)
        return await self.finish(status)

    async def finish(self, status="DONE"):
        began = get_sim_time("ns")
        while not self.dut.irq.value:
            await RisingEdge(self.dut.clock)
        cycles = (get_sim_time("ns") - began) / PERIOD
        assert await self.host.read_dword(OFFSETS["STATUS"]) == OFFSETS["DONE"] | OFFSETS[status]
        await self.host.write_dword(OFFSETS["STATUS"], OFFSETS["DONE"])
        assert not self.dut.irq.value
        return cycles

    def move_away(self, cycles):
        """Holds each answer back, and none of the requests behind it."""
        for channel in [it for ram in self.rams for it in (ram.read_if.r_channel, ram.write_if.b_channel)]:
            channel.queue_occupancy_limit = -1

            async def later(item, send=channel.send):
                await ClockCycles(self.dut.clock, cycles)
                await send(item)

            async def delayed(item, later=later):
                cocotb.start_soon(later(item))

            channel.send = delayed

    async def scales(self, source, target, count, **registers):
        """Also shows that no byte around the target changes."""
        ram, low = self.rams[0], min(source, target) - 16
        expected = bytearray(random.randbytes(max(source, target) + 4 * count + 16 - low))
        ram.write(low, expected)
        for i in range(count):
            (word,) = struct.unpack_from("<I", expected, source - low + 4 * i)
            struct.pack_into("<I", expected, target - low + 4 * i, (3 * word + 1) % 2**32)
        cycles = await self.call(N_IN=count, **registers)
        assert ram.read(low, len(expected)) == expected
        return cycles


@test
async def scale(dut):
    system = System(dut, "from", "to")
    await system.reset()
    stall(system.host, *system.rams)
    for skew in (0, 4, 1, 2, 3, 60):
        source, target = HIGH + 0x0FE0 + skew, HIGH + 0x2FC0 + 3 * skew
        await system.scales(source, target, random.randrange(30, 70), FROM_BASE=source, TO_BASE=target)

    await system.start(N_IN=40)
    assert (await system.host.write(OFFSETS["N_IN"], bytes(4))).resp == AxiResp.SLVERR
    await system.finish()

    async def refuse(*_):
        raise ValueError("no memory is there")

    for side, method in (system.rams[0].read_if, "_read"), (system.rams[1].write_if, "_write"):
        setattr(side, method, refuse)
        await system.call("BUS_ERROR", N_IN=3)
        delattr(side, method)
    await system.call(N_IN=3)

    stall(system.host, *system.rams, on=False)
    system.move_away(50)
    source, target = 0x1008, 0x9004
    assert await system.scales(source, target, 2000, FROM_BASE=source, TO_BASE=target) < 2000 / 0.9


@test
async def wide(dut):
    """Four elements in a word, behind bases of every alignment, and with a partial word at the end."""
    system = System(dut, "from", "to")
    await system.reset()
    stall(*system.rams)
    for skew in (0, 1, 2, 4, 8, 12):
        source, target = HIGH + 0x0FE0 + skew, HIGH + 0x2FC0 + 3 * skew
        await system.scales(source, target, 30 + skew, FROM_BASE=source, TO_BASE=target)
    stall(*system.rams, on=False)
    system.move_away(50)
    assert await system.scales(0x1010, 0x9020, 2001, FROM_BASE=0x1010, TO_BASE=0x9020) < 2001 / 3


@test
async def overlapping(dut):
    system = System(dut, "memory")
    await system.reset()
    stall(*system.rams)
    for distance in (0, 4, -4, 12, 64, -200, 1000):
        source, target = 0x1F80, 0x1F80 + distance
        await system.scales(HIGH + source, HIGH + target, 40, MEMORY_BASE=HIGH, FROM_IN=source, TO_IN=target)
    stall(*system.rams, on=False)
    system.move_away(50)
    assert await system.scales(0x1008, 0x5004, 2500, MEMORY_BASE=0, FROM_IN=0x1008, TO_IN=0x5004) < 2500 / 0.9


@test
async def histogram(dut):
    system = System(dut, "keys", "counts")
    await system.reset()
    stall(*system.rams)
    ram = system.rams[0]
    for base in (0x2F00, 0x4F01):
        keys, counts, digest = [random.choice([7, 8, random.randrange(256)]) for _ in range(80)], [0] * 256, 0
        ram.write(0xFF3, bytes(keys))
        for key in keys:
            digest, counts[key] = ((digest << 3) + counts[key]) % 2**64, counts[key] + 1
        await system.call(N_IN=len(keys), KEYS_BASE=0xFF3, COUNTS_BASE=base)
        assert ram.read(base, 512) == struct.pack("<256H", *counts)
        assert await system.host.read_qword(OFFSETS["RESULT"]) == digest
        assert await system.host.read_dwords(OFFSETS["LAST_OUT"], 2) == [len(keys), 1]


@test
async def ordered(dut):
    """Two masters reach one word, as they would a device that answers through another address."""
    system = System(dut, "from", "to")
    await system.reset()
    stall(*system.rams)
    for _ in range(20):
        await system.call(FROM_BASE=0x100, TO_BASE=0x100)
        assert await system.host.read_dword(OFFSETS["RESULT"]) == 7


def streams(dut):
    ends = [kind(AxiStreamBus.from_prefix(dut, name), dut.clock, dut.reset) for kind, name in ((AxiStreamSource, "from"), (AxiStreamSink, "to"))]
    for end in ends:
        end.set_pause_generator(pauses())
    return ends


@test
async def streamed(dut):
    system, (source, sink) = System(dut), streams(dut)
    await system.reset()
    words = [random.getrandbits(32) for _ in range(100)]
    await source.send(pack(words))
    for count in (60, 40):
        await system.call(N_IN=count)
    assert bytes(sink.read_nowait()) == pack([3 * word + 1 for word in words])


@test
async def packets(dut):
    system, (source, sink) = System(dut), streams(dut)
    await system.reset()
    frames = [random.randbytes(length) for length in (37, 1, 64)]
    for frame in frames:
        await source.send(AxiStreamFrame(frame, tuser=2))
    for frame in frames:
        await system.call()
        given = await sink.recv()
        assert (bytes(given.tdata), given.tuser) == (bytes(255 - byte for byte in frame), 3)
