"""Runs the Python examples as a user would."""

import os
import subprocess
import sys

from harness import ROOT, TIMEOUT


def run_example(name, server, *arguments):
    """The lines that it prints, cut at their tabs."""
    command = [sys.executable, ROOT / "examples" / name, "--server", server.address, *arguments]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "client/python")}
    # Long enough for a download.
    printed = subprocess.check_output(command, env=environment, text=True, timeout=5 * TIMEOUT)
    return [line.split("\t") for line in printed.splitlines()]
