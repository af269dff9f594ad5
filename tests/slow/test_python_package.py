"""The Python SDK as users install it: into an empty environment, outside the checkout."""

import subprocess
import sys
import tomllib

import pytest
from harness import ROOT, TIMEOUT

SDK = ROOT / "client/python"
PROGRAM = """
import asyncio, sys
import sennit
from sennit.builder import FullyConnected, Input, Network

assert sennit.__file__.startswith(sys.prefix)
with sennit.Client(sys.argv[1]) as client:
    net = Network() << Input("x", [2]) << FullyConnected(1, weights=[[2, 3]])
    client.deploy(net, name="m")
    print(client.infer("m", x=[[1, 10]])["output"].item())

async def main() -> None:
    async with sennit.AsyncClient(sys.argv[1]) as client:
        async for outputs in client.stream("m", [{"x": [[10, 1]]}]):
            print(outputs["output"].item())

asyncio.run(main())
"""


def run(*command, **options):
    return subprocess.check_output(command, text=True, timeout=5 * TIMEOUT, **options)


def new_python(folder, *requirements):
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/pip", "install", "--quiet", *requirements)
    return folder / "bin/python"


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """pip's arguments for each way to install. Git gives the last commit, not the working tree."""
    dist = tmp_path_factory.mktemp("dist")
    run(new_python(tmp_path_factory.mktemp("build"), "build"), "-m", "build", "-o", dist, SDK)
    needs = tomllib.loads((SDK / "pyproject.toml").read_text())["project"]["dependencies"]
    wheel = next(dist.glob("*.whl"))
    return {
        "wheel": [wheel],
        "sdist": [next(dist.glob("*.tar.gz"))],
        "git": [f"git+{ROOT.as_uri()}#subdirectory=client/python"],
        "oldest dependencies": [wheel, *(need.replace(">=", "==") for need in needs)],
    }


@pytest.mark.parametrize("source", ["wheel", "sdist", "git", "oldest dependencies"])
def test_it_installs_and_runs(sources, source, serve, repository, tmp_path):
    python = new_python(tmp_path / "venv", *sources[source])
    (tmp_path / "program.py").write_text(PROGRAM)
    printed = run(python, "program.py", serve(repository).address, cwd=tmp_path)
    assert printed.split() == ["32.0", "23.0"]
    if source == "wheel":
        mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", python]
        run(*mypy, "program.py", cwd=tmp_path)
