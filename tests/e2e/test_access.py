"""Tokens, admin rights and TLS, through stock clients and our own."""

import os
import ssl

import grpc
import networks
import numpy as np
import pytest
import tritonclient.grpc
import tritonclient.http
from cluster import DIRECT, Authority, in_own_network
from conftest import servers
from geventhttpclient.response import HTTPConnectionClosed
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from harness import TIMEOUT, Server, sennit, tensors, wait_for
from tritonclient.utils import InferenceServerException

X = np.arange(4, dtype=np.float32).reshape(1, 4)
USER, OTHER_USER, ADMIN = "secret-user", "secret-user+2/=", "secret-admin"
PROTOCOLS = [tritonclient.grpc, tritonclient.http]
UNKNOWN = ("StatusCode.UNAUTHENTICATED", "401")
DENIED = ("StatusCode.PERMISSION_DENIED", "403")
OPEN_METHODS = {"ServerLive", "ServerReady", "ModelReady", "Check", "Watch"}
ADMIN_METHODS = {"RepositoryModelLoad", "RepositoryModelUnload", "Deploy"}


def bearer(token):
    return {"authorization": f"Bearer {token}"}


def written(file, text):
    file.write_bytes(text.encode())
    return file


def connect(protocol, server, **options):
    address = server.address if protocol is tritonclient.grpc else server.http_address
    return protocol.InferenceServerClient(address.replace("0.0.0.0", "127.0.0.1"), **options)


def doubles(protocol, client, headers=None):
    x = protocol.InferInput("x", X.shape, "FP32").set_data_from_numpy(X)
    return (client.infer("m", [x], headers=headers).as_numpy("y") == 2 * X).all()


def refusal(statuses, call, *arguments, **options):
    with pytest.raises(InferenceServerException) as error:
        call(*arguments, **options)
    assert error.value.status() in statuses, error.value
    return error.value.message()


@pytest.fixture
def doubling(repository):
    networks.store(repository, "m", networks.scale(2))
    return repository


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """Has both kinds of token, the first in a file as Windows saves it."""
    folder = tmp_path_factory.mktemp("guarded")
    networks.store(folder / "models", "m", networks.scale(2))
    users = written(folder / "users", f"\ufeff{USER}  \r\n\r\n# next year's\r\n\t{OTHER_USER}")
    flags = ["--token-file", users, "--admin-token-file", written(folder / "admins", f"{ADMIN}\n")]
    with servers(tmp_path_factory) as start:
        server = start(folder / "models", *flags, "--workers", 1, "--log-verbose")
        server.users = users
        yield server
        assert "secret" not in server.log


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_inference_needs_a_token_and_health_does_not(guarded, protocol):
    with connect(protocol, guarded) as client:
        assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("m")
        for token in [USER, OTHER_USER, ADMIN]:
            assert doubles(protocol, client, bearer(token))
        assert doubles(protocol, client, {"authorization": f"bEaReR   {USER}"})
        assert "authorization: Bearer" in refusal(UNKNOWN, doubles, protocol, client)
        for header in [USER, f"Basic {USER}", "Bearer", f"Bearer {USER[:-1]}", f"Bearer {USER}x"]:
            text = refusal(UNKNOWN, doubles, protocol, client, {"authorization": header})
            assert "secret" not in text


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_admin_calls_need_the_admin_token(guarded, protocol):
    with connect(protocol, guarded) as client:
        for call in [client.unload_model, client.load_model]:
            assert "an admin token" in refusal(UNKNOWN, call, "m")
            assert "--admin-token-file" in refusal(DENIED, call, "m", headers=bearer(USER))
        assert client.is_model_ready("m")
        client.load_model("m", headers=bearer(ADMIN))


def test_a_web_page_makes_grpc_admin_calls_only_with_a_token(guarded, server):
    page = {"origin": "https://page.example"}
    assert "web page" in refusal(DENIED, server.client.load_model, "absent", headers=page)
    assert server.client.get_model_metadata("double", headers=page).name == "double"
    guarded.client.load_model("m", headers=page | bearer(ADMIN))


def test_a_stream_takes_a_token(guarded):
    replies = []
    with guarded.new_client() as client:
        client.start_stream(
            lambda result, error: replies.append(error or result), None, bearer(USER)
        )
        client.async_stream_infer("m", tensors(x=X))
        client.stop_stream()
    assert (replies[0].as_numpy("y") == 2 * X).all()


def test_every_grpc_method_asks_for_its_right(guarded, server):
    with grpc.insecure_channel(server.address, DIRECT) as channel:
        database = ProtoReflectionDescriptorDatabase(channel)
        pool = DescriptorPool(database)
        services = [pool.FindServiceByName(name) for name in database.get_services()]
    paths = [f"/{each.full_name}/{method.name}" for each in services for method in each.methods]
    paths.append("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo")
    assert {path.split("/")[2] for path in paths} > OPEN_METHODS | ADMIN_METHODS

    def refused(path, headers):
        call = channel.stream_stream(path)(iter([b""]), TIMEOUT, tuple(headers.items()))
        try:
            next(call, None)
        except grpc.RpcError:
            assert "has no method" not in call.details()
            return call.code().name in ("UNAUTHENTICATED", "PERMISSION_DENIED")
        call.cancel()
        return False

    with grpc.insecure_channel(guarded.address, DIRECT) as channel:
        for path in paths:
            name = path.split("/")[2]
            assert refused(path, {}) == (name not in OPEN_METHODS), path
            assert refused(path, bearer(USER)) == (name in ADMIN_METHODS), path
            assert not refused(path, bearer(ADMIN)), path
        assert refused("/no.Such/Method", {})


def test_the_cli_sends_a_token_and_says_when_it_lacks_one(guarded, tmp_path):
    assert "--token-file FILE or set SENNIT_TOKEN" in guarded.cli("models", status=1).stderr
    guarded.cli("models", "--token-file", guarded.users)
    model = networks.store(tmp_path, "new", networks.scale(3))

    def deploy(token, status):
        env = os.environ | {"SENNIT_TOKEN": token}
        return guarded.cli("deploy", model, "--name", "new", env=env, status=status).stderr

    assert "allows only inference" in deploy(USER, 1)
    assert "one line of ASCII" in deploy("two words", 1)
    assert not (guarded.repository / "new").exists()
    deploy(f"{ADMIN}\n", 0)
    assert guarded.client.is_model_ready("new")


def test_variables_meant_for_serve_do_not_reach_client_commands(server):
    names = ["SENNIT_TLS_CERT", "SENNIT_TLS_KEY", "SENNIT_TLS_CA", "SENNIT_TOKEN_FILE"]
    server.cli("models", env=os.environ | dict.fromkeys(names, "/missing"))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (None, "cannot read"),
        ("\ufeff \r\n# none\r\n", "holds no token"),
        ("a\nBearer secret\n", "line 2 of"),
    ],
)
def test_a_bad_token_file_stops_the_start(repository, tmp_path, text, reason):
    file = tmp_path / "tokens"
    if text is not None:
        written(file, text)
    for flag in ["--token-file", "--admin-token-file"]:
        error = sennit("serve", "--model-repository", repository, flag, file, status=1).stderr
        assert flag in error and reason in error and str(file) in error
        assert "secret" not in error


def test_a_token_file_is_followed_and_alone_gives_no_admin_rights(serve, doubling, tmp_path):
    def rotate(name, text):
        """As Kubernetes does: a link is swapped."""
        (tmp_path / "next").symlink_to(written(tmp_path / name, text))
        (tmp_path / "next").rename(tmp_path / "tokens")

    def accepted(token):
        try:
            return doubles(tritonclient.grpc, server.client, bearer(token))
        except InferenceServerException as error:
            assert error.status() in UNKNOWN
            return False

    rotate("first", "old")
    server = serve(doubling, "--workers", 1, "--token-file", tmp_path / "tokens")
    assert "--open-admin" in refusal(DENIED, server.client.unload_model, "m", headers=bearer("old"))
    rotate("second", "new")
    wait_for(lambda: accepted("new"))
    assert not accepted("old")
    (tmp_path / "tokens").unlink()
    wait_for(lambda: "the tokens read before stay valid" in server.log)
    assert accepted("new")
    rotate("third", "")
    wait_for(lambda: not accepted("new"))
    assert not accepted("")


@in_own_network
def test_beyond_loopback_admin_calls_wait_for_a_token_or_a_flag(serve, doubling, tmp_path):
    exposed = [doubling, "--workers", 1, "--host", "0.0.0.0"]
    token = written(tmp_path / "token", ADMIN)
    closed = serve(*exposed)
    opened = serve(*exposed, "--open-admin")
    shared = serve(*exposed, "--open-admin", "--token-file", token)
    keyed = serve(*exposed, "--admin-token-file", token)
    for protocol in PROTOCOLS:
        with connect(protocol, closed) as client:
            text = refusal(DENIED, client.unload_model, "m", headers=bearer(ADMIN))
            assert "--admin-token-file" in text and "--open-admin" in text
            assert doubles(protocol, client)
        with connect(protocol, opened) as client:
            client.load_model("m")
        for server in [shared, keyed]:
            with connect(protocol, server) as client:
                refusal(UNKNOWN, client.load_model, "m")
                client.load_model("m", headers=bearer(ADMIN))
        with connect(protocol, keyed) as client:
            assert doubles(protocol, client, bearer("a gateway's own"))
    assert "anyone who can reach this server" in opened.log
    assert "unencrypted" in keyed.log and "unencrypted" not in closed.log


def test_a_port_that_is_turned_off_is_not_opened(repository, tmp_path):
    server = Server(repository, tmp_path / "log", "--workers", 1, "--no-grpc")
    try:
        wait_for(lambda: "ready, serving" in server.log or server.process.poll() is not None)
        assert "REST on" in server.log and "gRPC on" not in server.log
        server.process.terminate()
        assert server.process.wait(TIMEOUT) == 0
    finally:
        server.kill()


def grpc_over_tls(server, authority, certificate=None, key=None):
    files = {"root_certificates": authority, "private_key": key, "certificate_chain": certificate}
    # Otherwise a new client may share an older one's connection.
    alone = [*DIRECT, ("grpc.use_local_subchannel_pool", 1)]
    return connect(tritonclient.grpc, server, ssl=True, channel_args=alone, **files)


def http_over_tls(server, authority, certificate=None, key=None):
    context = ssl.create_default_context(cafile=authority)
    if certificate:
        context.load_cert_chain(certificate, key)
    return connect(tritonclient.http, server, ssl=True, ssl_context_factory=lambda **_: context)


def gets_in(over_tls, *arguments):
    try:
        with over_tls(*arguments) as client:
            return client.is_server_live()
    except (InferenceServerException, OSError, HTTPConnectionClosed):
        return False


def test_tls_serves_and_takes_up_a_renewed_certificate(serve, doubling, tmp_path):
    old, new = Authority(tmp_path / "old"), Authority(tmp_path / "new")
    certificate, key = old.issue("server")
    server = serve(doubling, "--workers", 1, "--tls-cert", certificate, "--tls-key", key)
    with http_over_tls(server, old.certificate) as client:
        assert doubles(tritonclient.http, client)
    server.cli("models", "--tls-ca", old.certificate)
    assert "give --tls" in server.cli("models", status=3).stderr
    assert "--tls-ca" in server.cli("models", "--tls", status=3).stderr

    with grpc_over_tls(server, old.certificate) as earlier:
        assert doubles(tritonclient.grpc, earlier)
        new_certificate, new_key = new.issue("server")
        new_certificate.rename(certificate)
        wait_for(lambda: "Update handshaker factory failed" in server.log)
        assert not gets_in(grpc_over_tls, server, new.certificate)
        new_key.rename(key)
        for over_tls in [grpc_over_tls, http_over_tls]:
            wait_for(lambda: gets_in(over_tls, server, new.certificate))  # noqa: B023
            assert not gets_in(over_tls, server, old.certificate)
        assert doubles(tritonclient.grpc, earlier)


def test_mutual_tls_admits_only_clients_that_the_authority_signed(serve, doubling, tmp_path):
    authority = Authority(tmp_path / "authority")
    server = serve(doubling, "--workers", 1, *authority.flags("--tls", "server"))
    friend, stranger = authority.issue("friend"), Authority(tmp_path / "other").issue("stranger")
    for protocol, over_tls in zip(PROTOCOLS, [grpc_over_tls, http_over_tls], strict=True):
        with over_tls(server, authority.certificate, *friend) as client:
            assert doubles(protocol, client)
        assert not gets_in(over_tls, server, authority.certificate)
        assert not gets_in(over_tls, server, authority.certificate, *stranger)
    server.cli("models", *authority.flags("--tls", "cli"))
    assert "--tls-cert" in server.cli("models", "--tls-ca", authority.certificate, status=3).stderr


def test_wrong_tls_files_are_named(repository, tmp_path):
    authority = Authority(tmp_path / "authority")
    certificate, _ = authority.issue("server")
    for flags, reason in [
        (["--tls-cert", certificate, "--tls-key", authority.key], "does not belong"),
        (["--tls-cert", tmp_path / "gone", "--tls-key", authority.key], f"'{tmp_path}/gone'"),
    ]:
        for command in [["serve", "--model-repository", repository], ["models"]]:
            assert reason in sennit(*command, *flags, status=1).stderr
