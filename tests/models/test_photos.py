"""ResNet-50 given photos as bytes, against ONNX Runtime on torchvision's pre-processing."""

import json
import subprocess

import numpy as np
import onnxruntime
import pytest
import sennit
from conftest import servers
from harness import SENNIT, TIMEOUT, outside_data
from runner import relative_error
from test_models import MAX_RELATIVE_ERROR, exported
from vision import PHOTOS


def photo_file(name):
    return outside_data(f"images/{name}")


@pytest.fixture(scope="module")
def expected_logits():
    model = exported("resnet50")
    prepared = np.load(model.with_name("photos.npz"))
    batch = np.stack([prepared[name] for name in PHOTOS])
    return onnxruntime.InferenceSession(model).run(None, {"input": batch})[0]


@pytest.fixture(scope="module")
def expected_labels(expected_logits):
    labels = photo_file("synset.txt").read_text().splitlines()
    return [labels[best] for best in expected_logits.argmax(axis=1)]


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    flags = ["--image-input", "imagenet", "--labels", photo_file("synset.txt")]
    with servers(tmp_path_factory) as start:
        server = start(tmp_path_factory.mktemp("repository"), "--workers", 1)
        server.cli("deploy", exported("resnet50"), "--name", "resnet50", *flags)
        yield server


def test_curl(resnet, expected_labels):
    url = f"http://{resnet.http_address}/v2/models/resnet50/infer?classification=1"
    for name, label in zip(PHOTOS, expected_labels, strict=True):
        command = ["curl", "-sS", "--noproxy", "*", "--data-binary", f"@{photo_file(name)}", url]
        reply = json.loads(subprocess.check_output(command, timeout=TIMEOUT))
        assert reply["outputs"][0]["data"][0].split(":", 2)[2] == label


def test_python_sdk(resnet, expected_logits, expected_labels):
    with sennit.Client(resnet.address) as client:
        labels = client.describe_model("resnet50").labels
        files = [photo_file(name).read_bytes() for name in PHOTOS]
        logits = client.infer("resnet50", input=files)["logits"]
    assert [labels[best] for best in logits.argmax(axis=1)] == expected_labels
    assert max(map(relative_error, logits, expected_logits)) <= MAX_RELATIVE_ERROR


def test_cpp_sdk(resnet, expected_labels):
    command = [SENNIT.with_name("classify_example"), resnet.address, "resnet50"]
    printed = subprocess.check_output(
        [*command, *map(photo_file, PHOTOS)], text=True, timeout=TIMEOUT
    )
    assert [line.split(" ", 1)[1] for line in printed.splitlines()] == expected_labels
