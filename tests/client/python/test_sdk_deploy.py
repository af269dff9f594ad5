"""Uploads through the Python SDK, to a server with mutual TLS and tokens."""

import threading

import networks
import numpy as np
import onnx
import pytest
import sennit
from cluster import Authority
from conftest import servers
from harness import TIMEOUT, wait_for
from onnx import helper, numpy_helper
from sennit import InvalidArgumentError, RetryPolicy, Tls

X = np.arange(4, dtype=np.float32).reshape(1, 4)
ONCE = RetryPolicy(attempts=1)


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    networks.store(folder / "models", "m", networks.scale(2))
    authority = Authority(folder / "tls")
    flags = [*authority.flags("--tls", "server"), "--workers", 1, "--max-model-size", 8 << 20]
    for flag, token in [("--token-file", "user"), ("--admin-token-file", "admin")]:
        (folder / token).write_text(token)
        flags += [flag, folder / token]
    with servers(tmp_path_factory) as start:
        server = start(folder / "models", *flags)
        certificate, key = authority.issue("client")
        server.tls = Tls(
            authority=str(authority.certificate), certificate=certificate, key=key.read_bytes()
        )
        yield server


@pytest.fixture
def client(sdk, guarded):
    return sdk(guarded.address, tls=guarded.tls, token="admin\r\n", timeout=TIMEOUT)


@pytest.fixture
def name(request):
    return "".join(filter(str.isalnum, request.node.name))


def save_with_external_data(folder, size=4):
    """y = x + 1 + 2, from an initializer's file and a Constant's."""
    two = numpy_helper.from_array(np.full(size, 2, np.float32), "two")
    nodes = [helper.make_node("Constant", [], ["two"], value=two)]
    nodes += [helper.make_node("Sum", ["x", "one", "two"], ["y"])]
    ports = [[networks.port(name, [size])] for name in "xy"]
    model = onnx.load_from_string(networks.model(nodes, *ports, one=np.ones(size)))
    (folder / "data").mkdir(parents=True)
    tensors = [model.graph.initializer[0], model.graph.node[0].attribute[0].t]
    for tensor, location in zip(tensors, ["./one.bin", "data/two.bin"], strict=True):
        (folder / location).write_bytes(tensor.raw_data)
        onnx.external_data_helper.set_external_data(tensor, location)
        tensor.ClearField("raw_data")
    (folder / "net.onnx").write_bytes(model.SerializeToString())
    return folder / "net.onnx"


def test_each_upload_is_the_next_version(client, name, tmp_path):
    assert client.deploy(networks.scale(3), name=name, labels=["a", "", "é"]) == 1
    assert client.describe_model(name).labels == ["a", "", "é"]
    assert (client.infer(name, x=X.tolist())["y"] == 3 * X).all()

    (tmp_path / "net.onnx").write_bytes(networks.identity([1], "int8"))
    (tmp_path / "labels").write_bytes("\ufeffcat\r\ndog\r\n".encode())
    assert client.deploy(str(tmp_path / "net.onnx"), name, labels=str(tmp_path / "labels")) == 2
    assert client.describe_model(name).labels == ["cat", "dog"]
    assert client.infer(name, x=[1])["y"].dtype == np.int8


def test_external_data_goes_along_and_counts_as_progress(client, name, tmp_path):
    file = save_with_external_data(tmp_path, size=300_000)
    reports = []
    client.deploy(file, name, progress=lambda *done: reports.append((*done, threading.get_ident())))
    assert (client.infer(name, x=np.ones(300_000, np.float32))["y"] == 4).all()
    sent, totals, threads = zip(*reports, strict=True)
    total = file.stat().st_size + 2_400_000
    assert (sent[0], sent[-1], set(totals)) == (0, total, {total})
    assert len(sent) > 4 and list(sent) == sorted(set(sent))
    assert set(threads) == {threading.get_ident()}


def test_links_as_in_the_hugging_face_cache(client, name, tmp_path):
    snapshot, blobs = tmp_path / "snapshot", tmp_path / "blobs"
    file = save_with_external_data(snapshot)
    blobs.mkdir()
    for path in [file, snapshot / "one.bin", snapshot / "data/two.bin"]:
        path.symlink_to(path.rename(blobs / path.stem))
    client.deploy(file, name)
    assert (client.infer(name, x=X[0])["y"] == X[0] + 3).all()


def test_a_model_cannot_have_other_files_uploaded(client, name, tmp_path):
    file = save_with_external_data(tmp_path / "model")
    data = file.with_name("one.bin")
    private = data.rename(tmp_path / "private")
    with pytest.raises(sennit.NotFoundError, match=r"'one\.bin' is not in the folder"):
        client.deploy(file, name)
    data.symlink_to(private)
    model = onnx.load(file, load_external_data=False)
    for location in ["one.bin", "../private", str(private)]:
        model.graph.initializer[0].external_data[0].value = location
        file.write_bytes(model.SerializeToString())
        with pytest.raises(InvalidArgumentError, match="outside the model's folder"):
            client.deploy(file, name, progress=lambda *_: pytest.fail("the upload began"))


def test_an_error_in_the_last_progress_report_stores_nothing(client, name, guarded):
    def uploads():
        return list(guarded.repository.glob(".upload-*"))

    def give_up(sent, total):
        if sent == total:
            wait_for(uploads)
            raise KeyError("no")

    before = guarded.stored_files()
    with pytest.raises(KeyError):
        client.deploy(networks.scale(3), name, progress=give_up)
    wait_for(lambda: not uploads())
    assert guarded.stored_files() == before


def test_refusals_keep_their_cause(client, name, tmp_path):
    (tmp_path / "page.onnx").write_text("<html>")
    with pytest.raises(InvalidArgumentError, match="ONNX"):
        client.deploy(tmp_path / "page.onnx", name)
    with pytest.raises(sennit.UnimplementedError, match="Frobnicate"):
        client.deploy(networks.unknown_operator(), name)
    with pytest.raises(sennit.SennitError, match="--max-model-size"):
        client.deploy(bytes(20 << 20), name)
    with pytest.raises(InvalidArgumentError, match="label 1"):
        client.deploy(networks.scale(3), name, labels=["a", "b\nc"])
    with pytest.raises(FileNotFoundError):
        client.deploy(tmp_path / "absent.onnx", name)


def test_tokens(sdk, guarded):
    stranger = sdk(guarded.address, tls=guarded.tls, token="guess")
    assert stranger.is_ready("m")
    with pytest.raises(sennit.UnauthenticatedError):
        stranger.infer("m", x=X)
    with pytest.raises(sennit.UnauthenticatedError):
        list(stranger.stream("m", [{"x": X}] * 100, return_exceptions=True))

    user = sdk(guarded.address, tls=guarded.tls, token="user")
    assert (next(user.stream("m", [{"x": X}]))["y"] == 2 * X).all()
    with pytest.raises(sennit.PermissionDeniedError):
        user.deploy(bytes(4 << 20), "m")


def test_both_ends_need_a_trusted_certificate(sdk, guarded):
    untrusting = Tls(certificate=guarded.tls.certificate, key=guarded.tls.key)
    for tls in [False, True, untrusting, Tls(authority=guarded.tls.authority)]:
        with pytest.raises(sennit.UnavailableError, match=guarded.address):
            sdk(guarded.address, tls=tls, token="user", retry=ONCE).infer("m", x=X)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"address": "http://127.0.0.1:1"}, "HOST:PORT"),
        ({"address": "127.0.0.1"}, "HOST:PORT"),
        ({"address": "127.0.0.1:70000"}, "HOST:PORT"),
        ({"token": "secret\nsecret"}, "one line"),
        ({"tls": Tls(key=b"secret")}, "together"),
        ({"tls": Tls(authority=b"secret")}, "PEM"),
        ({"tls": Tls(authority="-----BEGIN secret")}, "as bytes"),
    ],
)
def test_bad_settings_are_refused_without_quoting_secrets(options, complaint):
    with pytest.raises(InvalidArgumentError, match=complaint) as error:
        sennit.Client(**options)
    assert "secret" not in str(error.value)
