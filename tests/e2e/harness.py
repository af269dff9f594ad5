"""Real `sennit` processes on free loopback ports.

tritonclient is imported where it is used, so that benchmarks run on machines that lack it.
"""

import json
import os
import re
import signal
import subprocess
import time
import urllib.request
from functools import cached_property
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SENNIT = Path(os.environ.get("SENNIT_BIN", ROOT / "build/bin/sennit")).resolve()
TIMEOUT = 120
# Metrics of the model that most tests call "m".
PENDING = 'nv_inference_pending_request_count{model="m",version="1"}'
SUCCESSES = 'nv_inference_request_success{model="m",version="1"}'
REFUSALS = 'nv_inference_request_failure{model="m",version="1",reason="REJECTED"}'


def sennit(*arguments, status=0, **options):
    """Runs a command, and checks its exit status."""
    command = [SENNIT, *map(str, arguments)]
    result = subprocess.run(
        command, capture_output=True, text=True, timeout=TIMEOUT, check=False, **options
    )
    assert result.returncode == status, result.stderr
    return result


def on_terminal(*arguments):
    """Runs a command with a terminal as its standard error, and gives both streams' text."""
    screen, terminal = os.openpty()
    command = [SENNIT, *map(str, arguments)]
    with os.fdopen(screen, "rb", buffering=0) as reader:
        printed = subprocess.check_output(command, stderr=terminal, text=True, timeout=TIMEOUT)
        os.write(terminal, b"\0")
        shown = b""
        while not shown.endswith(b"\0"):
            shown += reader.read(4096)
    os.close(terminal)
    return printed, shown[:-1].decode()


def wait_for(condition):
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


def outside_data(path):
    if "SENNIT_TEST_DATA" not in os.environ:
        pytest.skip("SENNIT_TEST_DATA is not set")
    return Path(os.environ["SENNIT_TEST_DATA"]) / path


def tensors(**arrays):
    from tritonclient.grpc import InferInput
    from tritonclient.utils import np_to_triton_dtype

    return [
        InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(array)
        for name, array in arrays.items()
    ]


class Server:
    """`sennit serve`, ready for requests."""

    def __init__(
        self, repository, log_file, *flags, env=None, launcher=(), program=(SENNIT, "serve")
    ):
        self.repository = repository
        self.log_file = log_file
        source = ["--model-repository", repository] if repository else []
        command = [*launcher, *program, *source, *map(str, flags)]
        with log_file.open("w") as log:
            self.process = subprocess.Popen(
                [*command, "--grpc-port", "0", "--http-port", "0", "--metrics-port", "0"],
                stderr=log,
                env=os.environ | (env or {}),
                start_new_session=True,
            )

    def connect(self, ready=True):
        awaited = "ready, serving" if ready else "metrics are at"
        wait_for(lambda: awaited in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        self.address = re.search(r'gRPC on ([^\s"]+)', self.log)[1]
        self.metrics_url = next(iter(re.findall(r'metrics are at ([^\s"]+)', self.log)), None)

    def new_client(self):
        from tritonclient.grpc import InferenceServerClient

        return InferenceServerClient(self.address)

    client = cached_property(new_client)

    @property
    def http_address(self):
        return re.search(r'REST on https?://([^\s"]+)', self.log)[1]

    @cached_property
    def http(self):
        from tritonclient.http import InferenceServerClient

        return InferenceServerClient(self.http_address, network_timeout=TIMEOUT)

    @property
    def log(self):
        return self.log_file.read_text()

    def cli(self, *arguments, **options):
        return sennit(*arguments, "--server", self.address, **options)

    def infer(self, model, output="y", **arrays):
        result = self.client.infer(model, tensors(**arrays), client_timeout=TIMEOUT)
        return result.as_numpy(output)

    def stream(self, model, requests):
        """Sends every request without waiting, and gives a (result, error) pair for each."""
        replies = []
        with self.new_client() as client:
            client.start_stream(lambda result, error: replies.append((result, error)), TIMEOUT)
            for number, arrays in enumerate(requests):
                client.async_stream_infer(model, tensors(**arrays), request_id=str(number))
            client.stop_stream()
        return replies

    def workers(self):
        return json.loads(self.cli("workers", "--json").stdout)

    def explain(self, model):
        return json.loads(self.cli("explain", model, "--json").stdout)

    def metrics(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self.metrics_url, timeout=TIMEOUT) as reply:
            lines = reply.read().decode().splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name: float(value) for name, value in samples}

    def stored_files(self):
        return sorted(str(path.relative_to(self.repository)) for path in self.repository.rglob("*"))

    def kill(self):
        self.process.send_signal(signal.SIGKILL)
        self.process.wait(TIMEOUT)
