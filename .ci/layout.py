"""Checks the given files against the layout: what may sit in the root, and who may include whom."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LIBRARIES = ("proto/", "graph/", "compute/", "scheduler/", "server/", "client/")
FOLDERS = (*LIBRARIES, "deploy/", "tests/", "docs/", "examples/", "scripts/")
ROOT_FILES = ("CMakeLists.txt", "README.md")

# Outside libraries that only some folders may know of, and the includes that reveal them.
RESTRICTED = {
    "gRPC": re.compile(r"^grpc(pp|\+\+)?/|\.grpc\.pb\.h$"),
    "Prometheus": re.compile(r"^prometheus/"),
}

# What the files under each prefix may include. The longest prefix that matches applies.
MAY_USE = {
    "proto/": ("proto/", "gRPC"),
    "graph/": ("graph/", "proto/"),
    "compute/": ("compute/", "graph/"),
    "scheduler/": ("scheduler/", "proto/", "graph/", "gRPC"),
    "scheduler/worker/": ("scheduler/", "proto/", "graph/", "compute/", "gRPC"),
    "server/": ("server/", "proto/", "graph/", "scheduler/", *RESTRICTED),
    "server/cli/": (*LIBRARIES, *RESTRICTED),
    # The builder's interface is made of the tensors and graphs in graph/core.
    "client/": ("client/", "proto/", "graph/builder/", "graph/core/", "gRPC"),
    "examples/": (*LIBRARIES, *RESTRICTED),
    "tests/": (*FOLDERS, *RESTRICTED),
    ".ci/": (),
}

INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def include_problem(allowed: tuple[str, ...], header: str, quoted: bool) -> str | None:
    for library, pattern in RESTRICTED.items():
        if pattern.search(header) and library not in allowed:
            return f"may not use {library}"
    if header.startswith(FOLDERS) and not header.startswith(allowed):
        return f"may use only {', '.join(allowed)}"
    if quoted and ("/" not in header or "./" in header):
        return "must name headers from the repository root"
    return None


def problems(path: str) -> Iterator[str]:
    if not path.startswith((".", *FOLDERS)) and path not in ROOT_FILES:
        yield f"{path}: the layout has no place for this file"
    if not path.endswith((".h", ".cc")):
        return
    folder = max((prefix for prefix in MAY_USE if path.startswith(prefix)), key=len, default=None)
    if folder is None:
        yield f"{path}: C++ does not belong in this folder"
        return
    for number, line in enumerate(Path(path).read_text().splitlines(), 1):
        if (include := INCLUDE.match(line)) and (
            problem := include_problem(MAY_USE[folder], include[2], quoted=include[1] == '"')
        ):
            yield f"{path}:{number}: includes {include[2]}, but {folder} {problem}"


if __name__ == "__main__":
    sys.exit("\n".join(problem for path in sys.argv[1:] for problem in problems(path)) or None)
