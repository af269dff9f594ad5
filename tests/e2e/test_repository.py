"""Loading, uploading and unloading models."""

import queue
import shutil
from concurrent.futures import ThreadPoolExecutor

import grpc
import networks
import numpy as np
import onnx
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from harness import wait_for
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException

ONES = np.ones((1, 4), np.float32)


def factor(server, name="m"):
    return server.infer(name, x=ONES)[0, 0]


def index(server):
    return {model.name: model for model in server.client.get_model_repository_index().models}


def upload(server, model, name="m", path="1/model.onnx"):
    server.client.load_model(name, files={f"file:{path}": model})


def test_newest_version_serves_beside_bad_models(serve, repository):
    for version in [2, 10, "011", "latest"]:
        networks.store(repository, "m", networks.scale(3 if version == 10 else 0), version)
    networks.store(repository, "cut", networks.convnet()[:1000])
    (repository / "empty").mkdir()
    (repository / ".git").mkdir()
    server = serve(repository)
    assert server.client.is_server_ready()
    assert factor(server) == 3
    models = index(server)
    assert {name: (m.version, m.state) for name, m in models.items()} == {
        "m": ("10", "READY"),
        "cut": ("1", "UNAVAILABLE"),
        "empty": ("", "UNAVAILABLE"),
    }
    assert "truncated" in models["cut"].reason
    assert "empty/1/model.onnx" in models["empty"].reason


def test_unload_and_load(serve, repository):
    networks.store(repository, "m", networks.scale(2))
    server = serve(repository)
    server.client.unload_model("m")
    server.client.unload_model("m")
    assert not server.client.is_model_ready("m")
    assert index(server)["m"].state == "UNAVAILABLE"
    with grpc.insecure_channel(server.address) as channel:
        stub = service_pb2_grpc.GRPCInferenceServiceStub(channel)
        assert not stub.RepositoryIndex(service_pb2.RepositoryIndexRequest(ready=True)).models
        # As KServe's client names the model.
        stub.RepositoryModelLoad(service_pb2.RepositoryModelLoadRequest(repository_name="m"))
    assert factor(server) == 2
    with pytest.raises(InferenceServerException, match="NOT_FOUND"):
        server.client.load_model("absent")


def test_reloads_fail_no_request(serve, repository):
    networks.store(repository, "m", networks.scale(1))
    server = serve(repository)

    def reload():
        for version in range(2, 12):
            networks.store(repository, "m", networks.scale(version), version)
            server.client.load_model("m")

    with ThreadPoolExecutor() as pool:
        reloading, seen = pool.submit(reload), []
        wait_for(lambda: seen.extend(factor(server) for _ in range(20)) or reloading.done())
        reloading.result()
    assert seen == sorted(seen)
    assert factor(server) == 11


def test_failed_reload_keeps_the_old_version(serve, repository):
    networks.store(repository, "m", networks.scale(2))
    server = serve(repository)
    networks.store(repository, "m", networks.unknown_operator(), version=2)
    with pytest.raises(InferenceServerException, match="Frobnicate"):
        server.client.load_model("m")
    assert factor(server) == 2
    assert "Frobnicate" in index(server)["m"].reason


def test_uploads_add_versions_and_survive_a_kill(serve, repository):
    original = networks.store(repository, "m", networks.scale(1))
    server = serve(repository)
    upload(server, networks.scale(2))
    assert (factor(server), index(server)["m"].version) == (2, "2")
    upload(server, networks.scale(3), path="7/model.onnx")
    server.kill()
    server = serve(repository)
    assert (factor(server), index(server)["m"].version) == (3, "7")
    assert original.read_bytes() == networks.scale(1)


def test_failed_uploads_change_nothing(serve, repository):
    networks.store(repository, "m", networks.scale(2))
    server = serve(repository)
    before, good = server.stored_files(), networks.scale(5)
    for model, name, path, message in [
        (networks.convnet()[:1000], "m", "1/model.onnx", "truncated"),
        (networks.unknown_operator(), "new", "1/model.onnx", "(?=.*Frobnicate)(?=.*mystery)"),
        (b"", "m", "1/model.onnx", "model.onnx"),
        (good, "m", "1/other.onnx", "no model.onnx"),
        (good, "m", "model.onnx", "no version"),
        (good, "m", "1/../../../escaped", "must be relative"),
        (good, "m", str(repository.parent / "escaped"), "must be relative"),
        (good, "../escaped", "1/model.onnx", "not a model name"),
        (good, "..", "1/model.onnx", "not a model name"),
        (good, "two\nlines", "1/model.onnx", r"two\\x0alines"),
    ]:
        with pytest.raises(InferenceServerException, match=message):
            upload(server, model, name, path)
        assert server.stored_files() == before
    assert list(repository.parent.iterdir()) == [repository]
    assert list(index(server)) == ["m"]
    assert factor(server) == 2


def test_misplaced_files_are_explained(serve, repository):
    (repository / "loose.onnx").write_bytes(networks.scale(2))
    server = serve(repository, "--workers", 1)
    assert "NAME/1/model.onnx" in server.log
    file = networks.store(repository, "m", networks.scale(2))
    file.rename(file.with_name("net.onnx"))
    with pytest.raises(InferenceServerException, match="give an ONNX file that name"):
        server.client.load_model("m")


def test_deploy_with_external_data_and_labels(serve, repository, tmp_path):
    weights = np.arange(1 << 21, dtype=np.float32)
    source = tmp_path / "source"
    (source / "data").mkdir(parents=True)
    model = onnx.load_from_string(networks.scale(weights, shape=weights.shape))
    onnx.save(model, source / "net.onnx", save_as_external_data=True, location="data/weights.bin")
    (source / "names").write_text("first\nsecond\n")
    np.save(tmp_path / "x.npy", np.float32(weights == 1))

    server = serve(repository)
    deployed = server.cli("deploy", "net.onnx", "--name", "m", "--labels", "names", cwd=source)
    assert deployed.stdout == "m version 1 is serving\n"
    server.cli("deploy", source / "net.onnx", "--name", "n")
    shutil.rmtree(source)
    server.kill()
    server = serve(repository)
    np.testing.assert_array_equal(server.infer("n", x=np.ones_like(weights)), weights)
    top = server.cli("infer", "m", "--input", tmp_path / "x.npy", "--top", 1)
    assert top.stdout.split()[-3:] == ["1.0000", "1", "second"]


def begin_deploy(server, channel):
    """Sends half of a model. The queue takes further messages, and None to end the call."""
    pool = DescriptorPool(ProtoReflectionDescriptorDatabase(channel))
    request = GetMessageClass(pool.FindMessageTypeByName("sennit.v1.DeployRequest"))
    messages = queue.Queue()
    messages.put(request(manifest={"name": "m", "files": [{"path": "model.onnx", "size": 8}]}))
    messages.put(request(data=b"half"))
    deploy = channel.stream_unary("/sennit.v1.Management/Deploy", request.SerializeToString)
    call = deploy.future(iter(messages.get, None))
    wait_for(lambda: any(name.endswith("model.onnx") for name in server.stored_files()))
    return messages, call


def test_interrupted_deploy_leaves_nothing(serve, repository):
    server = serve(repository)
    with grpc.insecure_channel(server.address) as channel:
        messages, call = begin_deploy(server, channel)
        messages.put(None)
        assert "ended after 4 of its 8 bytes" in call.exception().details()
        assert server.stored_files() == []

        messages, call = begin_deploy(server, channel)
        assert serve(repository).stored_files(), "a second server must spare a live upload"
        server.kill()
        messages.put(None)
    assert serve(repository).stored_files() == []
