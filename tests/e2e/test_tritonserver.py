"""The `tritonserver` command, with flags as Triton's users write them."""

import json
import re
import subprocess

import networks
import numpy as np
import pytest
from cluster import Authority
from faults import unshare
from harness import SENNIT, TIMEOUT, wait_for
from tritonclient.utils import InferenceServerException

TRITONSERVER = SENNIT.with_name("tritonserver")
X = np.ones((1, 4), np.float32)


@pytest.fixture
def tritonserver(serve, repository):
    networks.store(repository, "m", networks.scale(2))
    networks.store(repository, "other", networks.scale(3))

    def start(*flags):
        own = ["--host", "127.0.0.1", "--workers", 1]
        return serve(repository, *flags, *own, program=[TRITONSERVER])

    return start


def test_common_flags_apply_and_the_rest_are_named(tritonserver, tmp_path):
    networks.store(tmp_path / "second", "elsewhere", networks.scale(5))
    server = tritonserver(
        f"--model-store={tmp_path / 'second'}",
        *["--model-control-mode", "EXPLICIT", "--load-model=m", "--load-model", "elsewhere"],
        *["--strict-model-config=false", "--disable-auto-complete-config", "--log-verbose", 1],
        *["--allow-metrics=true", "--allow-metrics=false", "--allow-grpc", "1"],
        *["--backend-config=onnxruntime,enable-global-threadpool=1", "--allow-client-shm=ON"],
        *["--exit-on-error=false", "--strict-read=true", "--cache-config=local,size=1048576"],
        *["--allow-sagemaker=false", "--log-format=ISO8601", "--exit-timeout-secs=0"],
    )
    assert server.infer("m", x=X).tolist() == [[2] * 4]
    assert server.infer("elsewhere", x=X).tolist() == [[5] * 4]
    assert not server.client.is_model_ready("other")
    assert server.metrics_url is None
    assert "system_shared_memory" in server.client.get_server_metadata().extensions
    ignored = re.search("have no effect here: (.*)", server.log)[1]
    assert ignored == "--strict-model-config, --disable-auto-complete-config, --backend-config"
    wait_for(lambda: re.search("request.*elsewhere", server.log))


def test_poll_mode_follows_the_folder_and_refuses_clients(tritonserver, repository):
    server = tritonserver("--model-control-mode=poll", "--repository-poll-secs=1")
    networks.store(repository, "late", networks.scale(4))
    wait_for(lambda: server.client.is_model_ready("late"))
    with pytest.raises(InferenceServerException, match="poll"):
        server.client.unload_model("m")


def test_a_json_log_warns_in_json_of_a_certificate_that_is_not_used(tritonserver):
    server = tritonserver("--log-format=json", "--grpc-server-cert=c", "--grpc-use-ssl=false")
    first = json.loads(server.log.splitlines()[0])
    assert first["message"].endswith("have no effect here: --grpc-server-cert")


@pytest.mark.parametrize("mutual", [False, True])
def test_tls_covers_grpc_alone(tritonserver, tmp_path, mutual):
    authority = Authority(tmp_path / "authority")
    certificate, key = authority.issue("server")
    server = tritonserver(
        *["--grpc-use-ssl=1", f"--grpc-use-ssl-mutual={mutual}", f"--grpc-server-key={key}"],
        *[f"--grpc-server-cert={certificate}", f"--grpc-root-cert={authority.certificate}"],
    )
    server.cli("models", status=3)
    server.cli("models", "--tls-ca", authority.certificate, status=3 if mutual else 0)
    server.cli("models", *authority.flags("--tls", "client"))
    assert server.http.is_model_ready("m")
    assert ("no effect here: --grpc-root-cert" in server.log) != mutual


def test_it_listens_on_every_interface_unless_told_otherwise(serve, repository):
    alone = [*unshare("--net"), "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    flags = ["--workers=1", "--http-address=127.0.0.1"]
    server = serve(repository, *flags, program=[TRITONSERVER], launcher=alone)
    assert server.address.startswith("0.0.0.0:")
    assert server.metrics_url.startswith("http://127.0.0.1:")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--http-restricted-api=model-repository:key=hidden"], "--admin-token-file"),
        (["--grpc-restricted-protocol", "inference:key=hidden"], "--token-file"),
        (["--model-config-name=h100"], "--model-config-name is not supported"),
        (["--allow-sagemaker=true"], "SageMaker"),
        (["--allow-http=perhaps"], "--allow-http: expected true or false, not 'perhaps'"),
        (["--allow-http=false", "--allow-grpc=false"], "both off"),
        (["--grpc-use-ssl=1", "--grpc-server-cert=c"], "needs --grpc-server-key"),
        (["--grpc-use-ssl-mutual=1", "--grpc-server-cert=c"], "needs --grpc-root-cert"),
        (["--load-model=m"], "explicit"),
        (["--http-port"], "--http-port needs a value"),
        (["--model=x"], "--model=x"),
        (["--no-such-flag=1"], "--no-such-flag"),
    ],
)
def test_refusals(repository, flags, message):
    command = [TRITONSERVER, f"--model-repo={repository}", "--host=127.0.0.1", *flags]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, check=False)
    assert result.returncode == 2
    assert message in result.stderr
    assert "hidden" not in result.stderr
