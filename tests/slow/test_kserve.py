"""The KServe SDK's clients. The checks are in kserve_client.py."""

import subprocess
import sys
from pathlib import Path

import pytest
from harness import TIMEOUT


@pytest.mark.parametrize("protocol", ["rest", "grpc"])
def test_client(server, protocol):
    address = server.address if protocol == "grpc" else f"http://{server.http_address}"
    command = [sys.executable, Path(__file__).with_name("kserve_client.py"), protocol, address]
    subprocess.run(command, timeout=TIMEOUT, check=True)
