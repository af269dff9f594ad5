"""System shared memory, with tritonclient over both protocols."""

import os
import uuid

import networks
import numpy as np
import pytest
import tritonclient.grpc
import tritonclient.http
from conftest import servers
from tritonclient.utils import InferenceServerException, shared_memory

A = np.float32([1, 2, 3, 4])
B = np.float32([10, 20, 30, 40])


@pytest.fixture(scope="module")
def sharing_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    networks.store(folder, "pair", networks.sum_and_difference())
    with servers(tmp_path_factory) as start:
        yield start(folder, "--workers", 1, "--allow-shared-memory")


@pytest.fixture(params=[tritonclient.grpc, tritonclient.http], ids=["grpc", "http"])
def api(request):
    return request.param


def connect(api, server):
    grpc = api is tritonclient.grpc
    return api.InferenceServerClient(server.address if grpc else server.http_address)


@pytest.fixture
def client(api, sharing_server):
    with connect(api, sharing_server) as connected:
        yield connected
        connected.unregister_system_shared_memory()


@pytest.fixture
def memory():
    """64 bytes, with `A` at 8."""
    key = f"/sennit-test-{uuid.uuid4().hex}"
    handle = shared_memory.create_shared_memory_region("r", key, 64)
    shared_memory.set_shared_memory_region(handle, [A], offset=8)
    yield key, handle
    shared_memory.destroy_shared_memory_region(handle)


def infer(api, client, a=("r", 16, 0), result=("r", 16, 20)):
    inputs = [api.InferInput(name, [4], "FP32") for name in "ab"]
    inputs[0].set_shared_memory(*a)
    inputs[1].set_data_from_numpy(B)
    outputs = [api.InferRequestedOutput(name) for name in ["sum", "difference"]]
    outputs[0].set_shared_memory(*result)
    return client.infer("pair", inputs, outputs=outputs)


def region_names(client):
    status = client.get_system_shared_memory_status()
    return [r["name"] for r in status] if isinstance(status, list) else list(status.regions)


def test_shared_and_sent_tensors_mix(api, client, memory):
    key, handle = memory
    client.register_system_shared_memory("r", key, 56, offset=8)
    reply = infer(api, client)
    assert reply.as_numpy("difference").tolist() == (A - B).tolist()
    written = shared_memory.get_contents_as_numpy(handle, np.float32, [16]).tolist()
    assert written == [0, 0, *A, 0, *(A + B), 0, 0, 0, 0, 0]


def test_regions_are_listed_and_forgotten(client, memory):
    for name in ["r", "s"]:
        client.register_system_shared_memory(name, memory[0], 64)
    with pytest.raises(InferenceServerException, match="already registered"):
        client.register_system_shared_memory("r", memory[0], 64)
    client.unregister_system_shared_memory("s")
    client.unregister_system_shared_memory("s")
    assert region_names(client) == ["r"]
    with pytest.raises(InferenceServerException, match="Unable to find"):
        client.get_system_shared_memory_status("s")


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"a": ("nowhere", 16, 0)}, "'nowhere' is not registered"),
        ({"a": ("r", 12, 0)}, "needs 16 bytes, but shared_memory_byte_size is 12"),
        ({"a": ("r", 16, 49)}, "64 bytes, too few for 16 at offset 49"),
        ({"a": ("r", 2**63 - 1, 2**63 - 1)}, "too few"),
        ({"a": ("r", 16, -16)}, "shared_memory_offset"),
        ({"result": ("r", 15, 0)}, "output 'sum': it has 16 bytes"),
        ({"result": ("r", 16, 56)}, "output 'sum': region 'r' has 64 bytes"),
    ],
)
def test_a_part_must_fit(api, client, memory, parts, message):
    client.register_system_shared_memory("r", memory[0], 64)
    with pytest.raises(InferenceServerException, match=message):
        infer(api, client, **parts)


def test_a_region_must_lie_in_shared_memory(client, memory, tmp_path):
    (tmp_path / "file").write_bytes(bytes(64))
    for key in ["/absent" + memory[0][1:], f"../..{tmp_path}/file"]:
        with pytest.raises(InferenceServerException, match="cannot open shared memory"):
            client.register_system_shared_memory("r", key, 64)
    with pytest.raises(InferenceServerException, match="64 bytes, too few for 64 at offset 1"):
        client.register_system_shared_memory("r", memory[0], 64, offset=1)


def test_memory_that_shrinks_fails_only_its_request(api, client, memory):
    client.register_system_shared_memory("r", memory[0], 64)
    os.truncate("/dev/shm" + memory[0], 0)
    with pytest.raises(InferenceServerException, match="has shrunk"):
        infer(api, client)
    os.truncate("/dev/shm" + memory[0], 64)
    assert infer(api, client).as_numpy("difference").tolist() == (-B).tolist()


def test_it_is_off_by_default_but_clean_up_works(api, server, memory):
    with connect(api, server) as client:
        with pytest.raises(InferenceServerException, match="--allow-shared-memory"):
            client.register_system_shared_memory("r", memory[0], 64)
        client.unregister_system_shared_memory()
        client.unregister_cuda_shared_memory()
