"""The SDK's descriptors and version are the project's, and it lives beside other packages."""

import re
import subprocess
import sys
import tomllib

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from harness import ROOT, TIMEOUT

SDK = ROOT / "client/python"
PROTOS = ["proto/inference.proto", "proto/management.proto", "proto/onnx.proto"]


def test_the_descriptors_are_those_of_proto(tmp_path):
    stored, fresh = SDK / "sennit/protocol.binpb", tmp_path / "protocol.binpb"
    protoc = ["protoc", "--include_imports", *PROTOS, "-o"]
    subprocess.run([*protoc, fresh], cwd=ROOT, check=True, timeout=TIMEOUT)
    if len({str(FileDescriptorSet.FromString(file.read_bytes())) for file in [stored, fresh]}) > 1:
        pytest.fail(f"proto/ has changed; run: {' '.join(protoc)} {stored.relative_to(ROOT)}")


def test_the_version_is_the_servers():
    version = re.search(r"project\(Sennit VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert tomllib.loads((SDK / "pyproject.toml").read_text())["project"]["version"] == version


@pytest.mark.parametrize(
    "imports", ["sennit, tritonclient.grpc, onnx", "onnx, tritonclient.grpc, sennit"]
)
def test_it_shares_a_process_with_tritonclient_and_onnx(server, imports):
    program = f"""
import {imports}
with sennit.Client("{server.address}") as ours:
    print(ours.infer("double", x=[[1, 2, 3, 4]])["y"].sum())
with tritonclient.grpc.InferenceServerClient("{server.address}") as theirs:
    print(theirs.get_model_metadata("double").name)
net = sennit.builder.Network() << sennit.builder.Input("x", [1])
onnx.checker.check_model(onnx.load_from_string(net.to_onnx()))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=SDK, timeout=TIMEOUT)
    assert printed.split() == [b"20.0", b"double"]
