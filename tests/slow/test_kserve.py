"""The KServe SDK. The checks of its clients are in kserve_client.py."""

import subprocess
import sys
from pathlib import Path

import pytest
from containers import load
from harness import TIMEOUT


@pytest.mark.parametrize("protocol", ["rest", "grpc"])
def test_client(server, protocol):
    address = server.address if protocol == "grpc" else f"http://{server.http_address}"
    command = [sys.executable, Path(__file__).with_name("kserve_client.py"), protocol, address]
    subprocess.run(command, timeout=TIMEOUT, check=True)


def test_it_knows_the_serving_runtimes_fields():
    runtime = load("kserve/serving-runtime.yaml")
    used = {
        "ServingRuntime": set(runtime),
        "ServingRuntimeSpec": set(runtime["spec"]),
        "SupportedModelFormat": set().union(*runtime["spec"]["supportedModelFormats"]),
    }
    for model, fields in used.items():
        script = f"from kserve.models import V1alpha1{model} as m; print(*m.attribute_map.values())"
        known = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=TIMEOUT)
        assert fields <= set(known.split())
