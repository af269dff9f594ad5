"""`sennit serve FILE`, and `sennit health`."""

import json
import os
import socket
from pathlib import Path
from urllib.parse import urlsplit

import networks
import numpy as np
import onnx
import pytest
from cluster import Authority
from harness import TIMEOUT, sennit, wait_for

X = np.float32([[1, 4, 3, 2]])


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    Path("model.onnx").write_bytes(networks.scale(2))


def save_with_external_data(file, location):
    (file.parent / location).parent.mkdir(parents=True)
    model = onnx.load_from_string(networks.scale([3] * 4))
    onnx.save(model, file, save_as_external_data=True, location=location, size_threshold=0)


def test_files_serve_under_their_names_and_leave_nothing(serve, tmp_path):
    save_with_external_data(Path("export/my net é.v2.onnx"), "weights/all.bin")
    # As in the Hugging Face cache.
    save_with_external_data(Path("blobs/1f"), "cached.data")
    Path("blobs/cached.data").rename("blobs/2e")
    Path("cached.onnx").symlink_to("blobs/1f")
    Path("cached.data").symlink_to("blobs/2e")
    before = sorted(tmp_path.rglob("*"))
    files = ["model.onnx", "export/my net é.v2.onnx", tmp_path / "cached.onnx"]
    server = serve(None, *files, "--workers", 1, env={"SENNIT_MODEL_REPOSITORY": "absent"})

    for name, factor in [("model", 2), ("my net é.v2", 3), ("cached", 3)]:
        np.testing.assert_array_equal(server.infer(name, x=X), factor * X)
    refusal = server.cli("deploy", "model.onnx", "--name", "more", status=1).stderr
    assert "--model-repository" in refusal
    server.process.terminate()
    assert server.process.wait(TIMEOUT) == 0
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(("flags", "label"), [([], "b"), (["--labels", "other.txt"], "q")])
def test_a_name_and_labels(serve, flags, label):
    Path("labels.txt").write_text("a\nb\nc\nd\n")
    Path("other.txt").write_text("p\nq\nr\ns\n")
    np.save("x.npy", X)
    server = serve(None, "model.onnx", "--name", "m", "--workers", 1, *flags)
    assert server.cli("infer", "m", "--input", "x.npy", "--top", 1).stdout.split()[-1] == label


def test_polling_follows_the_file(serve):
    server = serve(None, "model.onnx", "--model-control-mode", "poll", "--poll-interval", 1)
    Path("model.onnx").write_bytes(networks.scale(5))
    wait_for(lambda: np.array_equal(server.infer("model", x=X), 5 * X))


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["absent.onnx"], 1, "absent.onnx"),
        (["temporary"], 1, "--model-repository"),
        (["notes.onnx"], 1, "notes.onnx"),
        (["odd.onnx"], 1, "Frobnicate"),
        (["bare/model.onnx"], 1, "lost.bin"),
        (["model.onnx", "./model.onnx"], 1, "both serve as 'model'"),
        (["model.onnx", "--name", "../up"], 1, "is not a model name"),
        (["model.onnx", "--labels", "absent.txt"], 1, "absent.txt"),
        (["model.onnx", "odd.onnx", "--name", "m"], 2, "a single file"),
        (["model.onnx", "--model-repository", "."], 2, "not both"),
        (["--model-repository", ".", "--name", "m"], 2, "FILE"),
    ],
)
def test_mistakes_end_the_server_and_leave_nothing(arguments, status, message):
    Path("notes.onnx").write_text("not a model")
    Path("odd.onnx").write_bytes(networks.unknown_operator())
    save_with_external_data(Path("bare/model.onnx"), "lost.bin")
    Path("bare/lost.bin").unlink()
    flags = ["--grpc-port", 0, "--no-http", "--no-metrics", "--workers", 1]
    assert message in sennit("serve", *arguments, *flags, status=status).stderr
    assert os.listdir("temporary") == []


def test_health_of_a_ready_server(server):
    assert server.cli("health").stdout == "ready\n"
    assert json.loads(server.cli("health", "--live", "--json").stdout) == {"live": True}
    grpc_port = server.address.rsplit(":", 1)[1]
    assert "metrics port" in sennit("health", "--metrics-port", grpc_port, status=1).stderr


def test_health_of_a_server_that_is_only_live(serve, repository):
    networks.store(repository, "odd", networks.unknown_operator())
    server = serve(repository, "--strict-readiness", "--workers", 1, ready=False)
    wait_for(lambda: "not ready, serving" in server.log)
    port = urlsplit(server.metrics_url).port
    for contact in [("--server", server.address), ("--metrics-port", port)]:
        assert sennit("health", "--live", *contact).stdout == "live\n"
        assert json.loads(sennit("health", "--json", *contact, status=3).stdout) == {"ready": False}


def test_the_metrics_port_answers_under_mutual_tls(serve, tmp_path):
    authority = Authority(tmp_path / "authority")
    certificate, key = authority.issue("server")
    flags = ["--tls-cert", certificate, "--tls-key", key, "--tls-ca", authority.certificate]
    server = serve(None, "model.onnx", "--workers", 1, *flags)
    server.cli("health", status=3)
    assert sennit("health", "--metrics-port", urlsplit(server.metrics_url).port).stdout == "ready\n"


def test_health_with_no_server():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        assert "sennit serve" in sennit("health", "--metrics-port", port, status=3).stderr
