"""`explain` and `list_workers`, against the command line, which uses the C++ client."""

from dataclasses import asdict

import networks
import pytest
import sennit
from conftest import servers
from harness import TIMEOUT
from onnx import helper
from test_opencl import OPENCL, POCL


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Its model has a node for the device, then one for the host that cannot be batched."""
    folder = tmp_path_factory.mktemp("models")
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["product"], "product"),
        helper.make_node("Hardmax", ["product"], ["y"], "choice", axis=0),
    ]
    ports = [[networks.port(name, ["n", 4])] for name in "xy"]
    networks.store(folder, "m", networks.model(nodes, *ports, w=[[1, 2, 3, 4]] * 4), version=3)
    with servers(tmp_path_factory) as start:
        yield start(folder, *OPENCL, env=POCL)


@pytest.fixture
def client(sdk, mixed):
    return sdk(mixed.address, timeout=TIMEOUT)


def as_printed(record):
    """`sennit explain` prints null for an empty text."""
    return asdict(
        record, dict_factory=lambda fields: {k: None if v == "" else v for k, v in fields}
    )


def test_explain(client, mixed):
    explanation = client.explain("m")
    assert as_printed(explanation).items() <= mixed.explain("m").items()
    device, host = explanation.partitions
    assert (explanation.version, device.backend, host.backend) == (3, "opencl", "cpu")
    assert "choice" in explanation.batching_obstacle
    assert host.cut_reason and host.received_bytes == 16
    reason = "the opencl backend has no kernel for this Hardmax"
    assert host.host_reasons == [sennit.HostReason(reason=reason, nodes=["choice"])]
    with pytest.raises(sennit.NotFoundError, match="'absent'"):
        client.explain("absent")


def test_list_workers(client, mixed):
    workers = client.list_workers()
    assert [asdict(worker) for worker in workers] == mixed.workers()
    assert {worker.backend for worker in workers} == {"cpu", "opencl"}
