"""grpcurl, which knows the services only by reflection."""

import base64
import json
import subprocess

import numpy as np
from harness import TIMEOUT

SERVICE = "inference.GRPCInferenceService"


def grpcurl(server, *words, send=(), status=0):
    data = ["-d", "\n".join(map(json.dumps, send))] if send else []
    command = ["grpcurl", "-plaintext", *data, server.address, *words]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, check=False)
    assert result.returncode == status, result.stderr
    return result.stdout + result.stderr


def request(model="double"):
    x = {"name": "x", "datatype": "FP32", "shape": [1, 4]}
    return {"model_name": model, "inputs": [x | {"contents": {"fp32_contents": [1, 2, 3, 4]}}]}


def test_it_lists_and_describes_every_service(server):
    services = grpcurl(server, "list").split()
    assert {SERVICE, "grpc.health.v1.Health", "sennit.v1.Management"} <= set(services)
    described = grpcurl(server, "describe")
    for service in services:
        assert f"{service} is a service" in described
    assert f"{SERVICE}.ModelInfer" in grpcurl(server, "list", SERVICE).split()
    assert "max_batch_size" in grpcurl(server, "describe", "inference.ModelConfig")


def test_it_checks_health(server):
    assert json.loads(grpcurl(server, "grpc.health.v1.Health/Check")) == {"status": "SERVING"}
    assert json.loads(grpcurl(server, f"{SERVICE}/ServerReady")) == {"ready": True}


def test_it_infers(server):
    reply = json.loads(grpcurl(server, f"{SERVICE}/ModelInfer", send=[request()]))
    [raw] = reply["rawOutputContents"]
    assert np.frombuffer(base64.b64decode(raw), np.float32).tolist() == [2, 4, 6, 8]


def test_it_streams(server):
    replies = grpcurl(server, f"{SERVICE}/ModelStreamInfer", send=[request()] * 3)
    assert replies.count("rawOutputContents") == 3


def test_it_shows_an_error(server):
    # Its exit status is 64 and the gRPC code.
    said = grpcurl(server, f"{SERVICE}/ModelInfer", send=[request("absent")], status=64 + 5)
    assert "unknown model" in said
