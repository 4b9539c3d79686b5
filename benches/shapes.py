"""LLVM modules of any size, in the shapes that make an optimizer quadratic. `opt.py` times them."""

import random
from collections.abc import Callable, Iterable

OPERATIONS = ("add", "mul", "xor")


def function(lines: Iterable[str], result: str, name: str = "f") -> str:
    """A function of `%x`, whose first block `%start` has a copy of it in `%v0`."""
    body = "\n".join(lines)
    return f"define i64 @{name}(i64 %x) {{\nstart: %v0 = add i64 %x, 1\n{body}\nret i64 {result}\n}}\n"


def chain(size: int) -> str:
    """Two copies of one long computation."""
    def copy(name: str) -> list[str]:
        steps = (f"%{name}{k + 1} = {OPERATIONS[k % 3]} i64 %{name}{k}, %x" for k in range(size // 2))
        return [f"%{name}0 = mul i64 %x, 3", *steps]

    return function([*copy("a"), *copy("b"), f"%both = mul i64 %a{size // 2}, %b{size // 2}"], "%both")


def users(size: int) -> str:
    return function((f"%v{k + 1} = {OPERATIONS[k % 3]} i64 %x, %v{k}" for k in range(size)), f"%v{size}")


def constants(size: int) -> str:
    lines = (f"%v{k + 1} = {OPERATIONS[k % 3]} i64 %v{k}, {2 * k + 5}" for k in range(size))
    return function(lines, f"%v{size}")


def variables(size: int) -> str:
    """One loop whose variables start equal, and each of which adds the one before it."""
    phis = (f"%a{k} = phi i64 [%x, %start], [%b{k}, %loop]" for k in range(size))
    steps = (f"%b{k} = add i64 %a{k}, {f'%a{k - 1}' if k else 1}" for k in range(size))
    sums = (f"%v{k + 1} = {OPERATIONS[k % 3]} i64 %v{k}, %b{k}" for k in range(size))
    end = "%more = icmp ult i64 %b0, 99  br i1 %more, label %loop, label %end  end:"
    return function(["br label %loop  loop:", *phis, *steps, end, *sums], f"%v{size}")


def branches(size: int) -> str:
    """One `if` with an `else` after another."""
    lines = (
        f"""%c{k} = icmp ult i64 %v{k}, %x  br i1 %c{k}, label %yes{k}, label %no{k}
        yes{k}: %a{k} = mul i64 %v{k}, {2 * k + 3}  br label %end{k}
        no{k}: %b{k} = xor i64 %v{k}, %x  br label %end{k}
        end{k}: %v{k + 1} = phi i64 [%a{k}, %yes{k}], [%b{k}, %no{k}]"""
        for k in range(size)
    )
    return function(lines, f"%v{size}")


def nest(size: int) -> str:
    """Loops within each other, which all update one value."""
    heads = (
        f"""br label %head{k}  head{k}:
        %a{k} = phi i64 [%v{k}, {f"%head{k - 1}" if k else "%start"}], [%r{k}, %tail{k}]
        %v{k + 1} = mul i64 %a{k}, %x"""
        for k in range(size)
    )
    tails = (
        f"""tail{k}: %r{k} = xor i64 %r{k + 1}, {k}  %c{k} = icmp ult i64 %r{k}, %x
        br i1 %c{k}, label %head{k}, label {f"%tail{k - 1}" if k else "%end"}"""
        for k in reversed(range(size))
    )
    return function([*heads, f"%r{size} = add i64 %v{size}, 1  br label %tail{size - 1}", *tails, "end:"], "%r0")


def switch(size: int) -> str:
    table = " ".join(f"i64 {k}, label %case{k}" for k in range(size))
    cases = (f"case{k}: %a{k} = mul i64 %v0, {k + 2}  br label %end" for k in range(size))
    pairs = ", ".join(f"[%a{k}, %case{k}]" for k in range(size))
    return function([f"switch i64 %x, label %end [{table}]", *cases, f"end: %r = phi i64 [0, %start], {pairs}"], "%r")


def functions(size: int) -> str:
    """Each calls the next."""
    def caller(k: int) -> str:
        return function([f"%a = mul i64 %v0, {k + 3}  %r = call i64 @f{k + 1}(i64 %a)"], "%r", f"f{k}")

    return "".join(map(caller, range(size))) + f"declare i64 @f{size}(i64)\n"


def jumps(size: int) -> str:
    """Each block goes on to the next or to a random other, which makes irreducible loops."""
    rng = random.Random(1)
    targets = [rng.randrange(size) for _ in range(size)]
    pairs = [[f"[%v{k}, {f'%b{k - 1}' if k else '%start'}]"] for k in range(size)]
    for k, target in enumerate(targets):
        pairs[target].append(f"[%v{k + 1}, %b{k}]")
    blocks = (
        f"""b{k}: %a{k} = phi i64 {", ".join(pairs[k])}
        %v{k + 1} = mul i64 %a{k}, {2 * k + 3}  %c{k} = icmp ult i64 %v{k + 1}, %x
        br i1 %c{k}, label %b{k + 1}, label %b{target}"""
        for k, target in enumerate(targets)
    )
    return function(["br label %b0", *blocks, f"b{size}:"], f"%v{size}")


# Each shape, with the size at which it is timed.
SHAPES: dict[str, tuple[Callable[[int], str], int]] = {
    "chain": (chain, 100_000),
    "users": (users, 100_000),
    "constants": (constants, 50_000),
    "variables": (variables, 20_000),
    "branches": (branches, 10_000),
    "nest": (nest, 3_000),
    "switch": (switch, 20_000),
    "functions": (functions, 10_000),
    "jumps": (jumps, 5_000),
}
