"""Loading and unloading models."""

import grpc
import networks
import numpy as np
import pytest
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException

ONES = np.ones((1, 4), np.float32)


def factor(server, name="m"):
    return server.infer(name, x=ONES)[0, 0]


def index(server):
    return {model.name: model for model in server.client.get_model_repository_index().models}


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


def test_failed_reload_keeps_the_old_version(serve, repository):
    networks.store(repository, "m", networks.scale(2))
    server = serve(repository)
    networks.store(repository, "m", networks.unknown_operator(), version=2)
    with pytest.raises(InferenceServerException, match="Frobnicate"):
        server.client.load_model("m")
    assert factor(server) == 2
    assert "Frobnicate" in index(server)["m"].reason


def test_misplaced_files_are_explained(serve, repository):
    (repository / "loose.onnx").write_bytes(networks.scale(2))
    server = serve(repository, "--workers", 1)
    assert "NAME/1/model.onnx" in server.log
    file = networks.store(repository, "m", networks.scale(2))
    file.rename(file.with_name("net.onnx"))
    with pytest.raises(InferenceServerException, match="give an ONNX file that name"):
        server.client.load_model("m")


def test_one_models_folder_as_the_repository_is_explained(serve, repository):
    networks.store(repository, "m", networks.scale(2))
    server = serve(repository / "m", "--workers", 1)
    assert "the folder that holds the models" in index(server)["1"].reason
