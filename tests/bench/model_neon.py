"""Models the inner loops of the NEON matrix products on Neoverse cores, with llvm-mca.

    python tests/bench/model_neon.py

Needs a configured build, g++-aarch64-linux-gnu and llvm-19. Each figure is the share of cycles in
which the multiply pipes are full, for the loop of the largest register tile. It is
modelled, not measured: every load hits the first-level cache, and nothing outside the loop counts.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ITERATIONS = 200
N1, V1 = CORES = ("neoverse-n1", "neoverse-v1")


@dataclass(frozen=True)
class Product:
    name: str
    source: str
    # Matches a multiply-add, and captures its sum.
    multiply: str
    cores: tuple[str, ...]


PRODUCTS = [
    Product("fp32", "microkernels.cc", r"fmla\s+(v\d+)\.4s", CORES),
    Product("f16", "f16.cc", r"fmla\s+(v\d+)\.8h", CORES),
    Product("bf16", "bf16.cc", r"bfdot\s+(v\d+)\.4s", (V1,)),
    Product("int8", "integer.cc", r"smlal2?\s+(v\d+)\.4s", CORES),
    Product("int8 dotprod", "integer.cc", r"sdot\s+(v\d+)\.4s", CORES),
    Product("int8 i8mm", "integer.cc", r"smmla\s+(v\d+)\.4s", (V1,)),
]


def run(command: list[str], text: str = "") -> str:
    try:
        result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        sys.exit(f"{command[0]} is not installed")
    if result.returncode != 0:
        sys.exit(f"{shlex.join(command)} failed:\n{result.stderr}")
    return result.stdout


@cache
def assembly(database: Path, source: str) -> str:
    """Compiles a NEON unit as the build compiles its portable counterpart."""
    entries = json.loads(database.read_text())
    command = next(e["command"] for e in entries if e["file"].endswith("portable/microkernels.cc"))
    flags = [flag for flag in shlex.split(command) if re.match(r"-(D|I|O|f|std=)", flag)]
    path = ROOT / "compute/cpu/neon" / source
    return run(["aarch64-linux-gnu-g++", *flags, "-S", "-o", "-", str(path)])


def inner_loops(text: str) -> Iterator[list[str]]:
    """Each run of instructions from a label to a branch back to it, with no label between."""
    label, body = "", []
    for line in map(str.strip, text.splitlines()):
        if re.fullmatch(r"\.L\d+:", line):
            label, body = line[:-1], [line]
        elif label and not line.startswith((".", "/", "#")):
            body.append(line)
            if line.endswith(label):
                yield list(body)


def mca(core: str, lines: list[str], figure: str) -> float:
    command = ["llvm-mca-19", "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}"]
    return float(re.findall(rf"{figure}:\s+([\d.]+)", run(command, "\n".join(lines)))[0])


def report(product: Product, database: Path) -> None:
    def multiplies(loop: list[str]) -> list[str]:
        return [line for line in loop if re.match(product.multiply, line)]

    def sums(loop: list[str]) -> int:
        return len(set(re.findall(product.multiply, "\n".join(loop))))

    loops = inner_loops(assembly(database, product.source))
    loop = max(loops, key=lambda loop: (len(multiplies(loop)), sums(loop)))
    for core in product.cores:
        cycles = mca(core, loop, "Total Cycles") / ITERATIONS
        least = mca(core, multiplies(loop), "Block RThroughput")
        print(
            f"| {product.name} | {core} | {len(loop) - 1} | {len(multiplies(loop))} "
            f"| {cycles:.1f} | {least / cycles:.0%} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--build", type=Path, default=ROOT / "build", metavar="FOLDER")
    database = parser.parse_args().build / "compile_commands.json"
    if not database.is_file():
        parser.error(f"{database} does not exist: run scripts/build first")

    print("| Product | Core | Instructions | Multiplies | Cycles | Multiply pipes (modelled) |")
    print("|---|---|---|---|---|---|")
    for product in PRODUCTS:
        report(product, database)


if __name__ == "__main__":
    main()
