"""The vision layers of the Python builder."""

import io
import re

import cv2
import numpy as np
import onnx
import pytest
import sennit
from compare_vision import all_cases
from harness import ROOT
from PIL import Image
from sennit import builder as b
from sennit.builder._graph import Value
from sennit.builder._vision_outputs import outputs_of
from vision import DOMAIN, Constant, assert_within, each_image, model_of, noise
from vision_cases import Frames


def built(layers):
    model = onnx.load_from_string((b.Network() << layers).to_onnx())
    onnx.checker.check_model(model)
    return model


def test_the_builder_knows_what_every_operator_gives(engine, tmp_path):
    Image.fromarray(noise(270, 480, 3)[0]).save(tmp_path / "frame.png")
    covered = {"DecodeImage"}
    for case in all_cases(Frames(tmp_path / "frame.png")):
        model, feeds = model_of(case.operator, case.operands, case.outputs, **case.attributes)
        rows = [x.array if isinstance(x, Constant) else x for x in case.operands]
        values = [Value("", x.shape[1:] if x.shape[0] == 1 else x.shape) for x in rows]
        declared = outputs_of(
            case.operator,
            values,
            case.attributes | {"levels": case.outputs}
            if case.operator == "GaussianPyramid"
            else case.attributes,
        )
        assert declared == [(y.shape[1:], y.dtype.name) for y in engine(model, feeds)], case[:2]
        covered.add(case.operator)
    listed = re.findall(rf"^\| {DOMAIN}\.(\w+)", (ROOT / "docs/operators.md").read_text(), re.M)
    assert covered == set(listed)


def test_branches_constants_and_several_outputs(engine):
    table = np.arange(256, dtype=np.uint8)[::-1]
    model = built(
        b.ImageInput("frame", (None, None, 1))
        << b.Vision("AbsDiff", b.Vision("Median", size=np.int64(5)))
        << b.Vision("Lookup", table)
        << b.Vision("Sobel", border="reflect")
        << b.Outputs(["dx", "dy"])
        << b.Vision("Magnitude", norm="l1")
    )
    engine.load(model)
    for frames in [noise(9, 40), noise(21, 7, images=3)]:
        images = each_image(lambda x: 255 - cv2.absdiff(x, cv2.medianBlur(x, 5)), frames)
        dx = each_image(lambda x: cv2.Sobel(x, cv2.CV_16S, 1, 0), images)
        dy = each_image(lambda x: cv2.Sobel(x, cv2.CV_16S, 0, 1), images)
        expected = [dx, dy, np.float32(abs(dx) + abs(dy))]
        for actual, wanted in zip(engine.run({"frame": frames}), expected, strict=True):
            assert_within(actual, wanted)


def test_a_served_network_takes_photos_and_is_cut_like_any_other(serve, repository):
    net = (
        b.Network()
        << b.EncodedImageInput("photo")
        << b.Vision("DecodeImage", height=24, width=32)
        << b.Vision("Gaussian", sigma=1)
        << b.Vision("GaussianPyramid", levels=2)
        << b.Select(1)
        << b.Vision("Normalise", mean=[0, 0.5, 1])
        << b.GlobalPooling("average")
    )
    files = [io.BytesIO(), io.BytesIO()]
    Image.new("RGB", (50, 70), (255, 51, 0)).save(files[0], "PNG")
    Image.new("L", (9, 5), 255).save(files[1], "JPEG")
    server = serve(repository, "--workers", 2, "--partitions", 2)
    with sennit.Client(server.address) as client:
        client.deploy(net, name="m")
        means = client.infer("m", photo=[file.getvalue() for file in files])["output"]
    np.testing.assert_allclose(means.squeeze(), [[1, -0.3, -1], [1, 0.5, 0]], atol=1e-6)
    plan = server.explain("m")
    assert (len(plan["partitions"]), plan["batching_obstacle"]) == (2, None)


@pytest.mark.parametrize(
    ("layers", "complaint"),
    [
        (b.Vision("Blur"), "layer 'Blur_1': there is no vision operator 'Blur'"),
        (b.Vision("Scale", width=3), "expected 'height' from 1"),
        (b.Vision("Lookup", [1, 2]), "expected a NumPy array"),
        (b.Vision("Box", size=None), "attribute 'size'"),
        (b.Vision("Remap"), "input 1 is missing"),
        (b.Vision("Sobel"), "by a Select or Outputs"),
        (b.Vision("Sobel") << b.Select(2), "an index from 0 to 1"),
        (b.Vision("Sobel") << b.Outputs("xy"), "a name for each of 2 tensors"),
        (b.Relu(), 'put Vision("Normalise") before'),
        (b.Vision("Normalise") << b.Pooling(), "expected fixed extents"),
    ],
)
def test_errors(layers, complaint):
    with pytest.raises(sennit.InvalidArgumentError, match=re.escape(complaint)):
        built(b.ImageInput("x", (None, 8, 1)) << layers)
