"""Runs clang-tidy on a build's units, skipping those that have passed before with the same text."""

import argparse
import hashlib
import json
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

CONFIG = Path(".clang-tidy")
GENERATED = (".pb.cc", "/opencl_sources.cc", "/page_files.cc")
# The compile commands are GCC's.
CLANG_FLAGS = ["-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument"]


@dataclass(frozen=True)
class Unit:
    file: str
    directory: str
    flags: list[str]


PLUGIN = Unit(
    str(Path(".ci/skip_outside_code.cc").resolve()),
    ".",
    ["-std=c++20", "-isystem", "/usr/lib/llvm-19/include"],
)


def read_units(build: Path, pattern: str) -> list[Unit]:
    units = [] if pattern else [PLUGIN]
    for entry in json.loads((build / "compile_commands.json").read_text()):
        path = entry["file"].removeprefix(str(Path.cwd()))
        if path.endswith(GENERATED) or not re.search(pattern, path):
            continue
        compiler, *arguments = shlex.split(entry["command"])
        flags = arguments[: arguments.index("-o")] + CLANG_FLAGS
        if cross := re.fullmatch(r"(.+)-g\+\+", Path(compiler).name):
            flags.append(f"--target={cross[1]}")
        units.append(Unit(entry["file"], entry["directory"], flags))
    return units


@cache
def linter_identity() -> bytes:
    version = subprocess.check_output(["clang-tidy-19", "--version"])
    return version + CONFIG.read_bytes() + Path(PLUGIN.file).read_bytes()


def build_plugin(build: Path) -> Path:
    library = build.resolve() / "skip_outside_code.so"
    command = ["clang++-19", *PLUGIN.flags, "-shared", "-fPIC", PLUGIN.file, "-o", str(library)]
    subprocess.run(command, check=True)
    return library


def fingerprint(unit: Unit) -> str:
    """A hash of all that decides the verdict, the same in every checkout."""
    # Rewriting only the includes keeps the comments and macros, which clang-tidy reads too.
    command = ["clang++-19", *unit.flags, "-E", "-frewrite-includes", unit.file]
    text = subprocess.run(command, cwd=unit.directory, capture_output=True, check=False).stdout
    content = linter_identity() + shlex.join(command).encode() + text
    return hashlib.sha256(content.replace(bytes(Path.cwd()), b"")).hexdigest()


def check(unit: Unit, plugin: Path, passed: Path) -> bool:
    marker = passed / fingerprint(unit)
    if marker.exists():
        return True
    start = time.monotonic()
    options = [f"--config-file={CONFIG.resolve()}", f"--load={plugin}"]
    result = subprocess.run(
        ["clang-tidy-19", *options, unit.file, "--", *unit.flags],
        cwd=unit.directory,
        capture_output=True,
        text=True,
        check=False,
    )
    report = f"{Path(unit.file).name}: {time.monotonic() - start:.0f} s"
    if result.returncode == 0:
        marker.touch()
    else:
        report += f", FAILED\n{result.stdout or result.stderr}"
    print(report, flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("pattern", nargs="?", default="", help="only units whose path matches")
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--jobs", type=int, required=True)
    arguments = parser.parse_args()

    units = read_units(arguments.build, arguments.pattern)
    if not units:
        parser.error(f"no unit matches '{arguments.pattern}'")
    arguments.cache.mkdir(parents=True, exist_ok=True)
    plugin = build_plugin(arguments.build)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        verdicts = list(pool.map(partial(check, plugin=plugin, passed=arguments.cache), units))
    print(f"clang-tidy: {sum(verdicts)} of {len(units)} units passed")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
