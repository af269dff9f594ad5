"""Models that clients send."""

import json
import queue
import shutil
from pathlib import Path

import grpc
import networks
import numpy as np
import onnx
import pytest
from faults import with_mount
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from harness import SENNIT, wait_for
from test_lifecycle import BROKEN, ONE_WORKER, factor, store_versions, versions
from tritonclient.utils import InferenceServerException

# A model of 1 MiB.
LARGE = networks.scale(np.ones(1 << 18), shape=[1 << 18])


def upload(server, model, name="m", path="1/model.onnx", config="{}"):
    server.client.load_model(name, config=config, files={f"file:{path}": model})


def test_an_upload_replaces_the_model_and_survives_a_kill(serve, repository, tmp_path):
    store_versions(repository, "m", [1, 5], "version_policy { all { } }")
    server = serve(repository, *ONE_WORKER)
    with pytest.raises(InferenceServerException, match="send a config"):
        upload(server, networks.scale(2), config=None)
    upload(server, networks.scale(2))
    assert (versions(server), factor(server, version=1)) == ([1], 2)

    config = {"max_batch_size": 7, "default_model_filename": "net.onnx"}
    config["output"] = [{"name": "y", "label_filename": "names"}]
    files = {"file:1/net.onnx": networks.scale(3), "file:names": b"a\nb\n"}
    server.client.load_model("m", config=json.dumps(config), files=files)
    assert (versions(server), factor(server, version=1)) == ([1], 3)
    server.client.load_model("m")
    assert server.log.count("serving 'm' version 1") == 3
    assert f"earlier files are now in {repository / '.replaced/m/1'}" in server.log
    assert (repository / ".replaced/m/1/5/model.onnx").read_bytes() == networks.scale(5)
    assert (repository / ".replaced/m/2/1/model.onnx").read_bytes() == networks.scale(2)
    server.kill()

    server = serve(repository, *ONE_WORKER)
    assert (versions(server), factor(server)) == ([1], 3)
    assert server.client.get_model_config("m").config.max_batch_size == 7
    (tmp_path / "labels").write_text("c\nd\n")
    file = repository / ".replaced/m/1/5/model.onnx"
    server.cli("deploy", file, "--name", "m", "--labels", tmp_path / "labels")
    assert (versions(server), factor(server)) == ([2], 5)
    assert sorted(path.name for path in (repository / "m/2").iterdir()) == ["names", "net.onnx"]


def test_a_crash_between_the_renames_of_an_upload_is_made_good(serve, repository):
    for name in ["set_aside", "untouched"]:
        networks.store(repository / f".upload-{name}/complete", name, networks.scale(2))
    networks.store(repository, "untouched", networks.scale(1))
    server = serve(repository, *ONE_WORKER)
    assert (factor(server, "set_aside"), factor(server, "untouched")) == (2, 1)
    assert sorted(path.name for path in repository.iterdir()) == ["set_aside", "untouched"]


def test_failed_uploads_change_nothing(serve, repository):
    networks.store(repository, "m", networks.scale(2))
    server = serve(repository, *ONE_WORKER, "--max-model-size", "512K")
    before, good = server.stored_files(), networks.scale(5)
    for model, name, path, message in [
        (BROKEN, "m", "1/model.onnx", "truncated"),
        (networks.unknown_operator(), "new", "1/model.onnx", "(?=.*Frobnicate)(?=.*mystery)"),
        (b"", "m", "1/model.onnx", "model.onnx"),
        (LARGE, "m", "1/model.onnx", "upload is larger.*--max-model-size"),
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
    with pytest.raises(InferenceServerException, match="max_batch_sise"):
        upload(server, good, config='{"max_batch_sise": 1}')
    with grpc.insecure_channel(server.address) as channel:
        messages, call = send_half_a_model(channel, size=1 << 63)
        assert "--max-model-size" in call.exception().details()
        messages.put(None)
    assert server.stored_files() == before
    assert list(repository.parent.iterdir()) == [repository]
    assert [model.name for model in server.client.get_model_repository_index().models] == ["m"]
    assert factor(server) == 2


def test_a_full_disk_leaves_nothing_partial(serve, repository, tmp_path):
    server = serve(
        repository, *ONE_WORKER, launcher=with_mount("-t tmpfs -o size=256k", "none", repository)
    )
    server.repository = Path(f"/proc/{server.process.pid}/root{repository}")
    upload(server, networks.scale(2))
    before = server.stored_files()
    assert "m/1/model.onnx" in before
    with pytest.raises(InferenceServerException, match="No space left"):
        upload(server, LARGE)
    (tmp_path / "large.onnx").write_bytes(LARGE)
    refused = server.cli("deploy", tmp_path / "large.onnx", "--name", "m", status=1)
    assert "No space left" in refused.stderr
    assert (server.stored_files(), factor(server)) == (before, 2)
    upload(server, networks.scale(3))
    assert factor(server) == 3


def test_an_upload_that_cannot_be_flushed_is_taken_back(serve, repository, tmp_path):
    networks.store(repository, "m", networks.scale(2))
    shim = SENNIT.parents[1] / "tests/libfsync_shim.so"
    failing = {"LD_PRELOAD": str(shim), "FSYNC_SHIM_FOLDER": str(repository)}
    server = serve(repository, *ONE_WORKER, env=failing)
    before = server.stored_files()
    (tmp_path / "new.onnx").write_bytes(networks.scale(3))
    for name in ["m", "new"]:
        refused = server.cli("deploy", tmp_path / "new.onnx", "--name", name, status=1)
        assert "cannot flush" in refused.stderr
        with pytest.raises(InferenceServerException, match="cannot flush"):
            upload(server, networks.scale(3), name)
    assert server.stored_files() == [".replaced", *before]
    server.client.load_model("m")
    assert factor(server) == 2


def test_a_server_that_starts_spares_the_uploads_of_another(serve, repository):
    server = serve(repository, *ONE_WORKER)
    with grpc.insecure_channel(server.address) as channel:
        messages, _ = send_half_a_model(channel)
        wait_for(lambda: list(repository.glob(".upload-*/files/model.onnx")))
        before = server.stored_files()
        serve(repository, *ONE_WORKER)
        assert server.stored_files() == before
        messages.put(None)


def test_a_read_only_repository_serves_and_refuses_uploads(serve, repository):
    file = networks.store(repository, "m", networks.scale(2))
    server = serve(
        repository, *ONE_WORKER, launcher=with_mount("--bind -o ro", repository, repository)
    )
    with pytest.raises(InferenceServerException, match="is read-only"):
        upload(server, networks.scale(3))
    assert "is read-only" in server.cli("deploy", file, "--name", "new", status=1).stderr
    server.client.load_model("m", config='{"max_batch_size": 3}')
    assert factor(server) == 2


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


def send_half_a_model(channel, size=8):
    """The queue takes further messages, and None to end the call."""
    pool = DescriptorPool(ProtoReflectionDescriptorDatabase(channel))
    request = GetMessageClass(pool.FindMessageTypeByName("sennit.v1.DeployRequest"))
    messages = queue.Queue()
    messages.put(request(manifest={"name": "m", "files": [{"path": "model.onnx", "size": size}]}))
    messages.put(request(data=b"half"))
    deploy = channel.stream_unary("/sennit.v1.Management/Deploy", request.SerializeToString)
    return messages, deploy.future(iter(messages.get, None))


def begin_deploy(server, channel):
    messages, call = send_half_a_model(channel)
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
