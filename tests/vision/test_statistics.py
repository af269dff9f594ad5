"""The image statistics against OpenCV."""

import cv2
import numpy as np
import pytest
from vision import ODD_SIZES, assert_within, model_of, noise, photo, refusal, run_everywhere

OUTPUTS = {"Histogram": 1, "Equalise": 1, "Integral": 1, "MeanDeviation": 2, "MinMax": 4}


@pytest.fixture(params=["odd", "flat", "photo"])
def batches(request):
    if request.param == "photo":
        return [photo("camera.png", "L"), photo("chelsea.png")]
    if request.param == "flat":
        return [np.full((1, 9, 70, 3), [0, 7, 255], np.uint8), noise(33, 47, 2) // 100 + 90]
    return [noise(*size, 1 + i % 4) for i, size in enumerate(ODD_SIZES)]


def each_plane(function, images):
    """[N,C,...]."""
    return np.array([[function(plane) for plane in cv2.split(image)] for image in images])


@pytest.mark.parametrize("bins", [256, 100, 16, 1])
def test_histogram(engine, batches, bins):
    def count(plane):
        return np.int32(cv2.calcHist([plane], [0], None, [bins], [0, 256]).ravel())

    attributes = {} if bins == 256 else {"bins": bins}
    for images in batches:
        actual = run_everywhere(engine, "Histogram", images, **attributes)
        assert_within(actual, each_plane(count, images))


def test_equalise(engine, batches):
    for images in batches:
        expected = np.moveaxis(each_plane(cv2.equalizeHist, images), 1, 3)
        assert_within(run_everywhere(engine, "Equalise", images), expected)


def test_equalise_rounds_ties_as_opencv_does(engine):
    """Every rank of up to 255 pixels, beside the darkest ones."""
    images = np.tril(np.tile(np.arange(256, dtype=np.uint8), (256, 1)))[:, None, :, None]
    expected = np.moveaxis(each_plane(cv2.equalizeHist, images), 1, 3)
    assert_within(run_everywhere(engine, "Equalise", images), expected)


def test_integral(engine, batches):
    for images in batches:
        expected = np.moveaxis(each_plane(cv2.integral, images), 1, 3).view(np.uint32)
        assert_within(run_everywhere(engine, "Integral", images), expected)


def test_mean_and_deviation(engine, batches):
    for images in batches:
        expected = np.moveaxis(each_plane(cv2.meanStdDev, images)[..., 0, 0], 2, 0)
        actual = run_everywhere(engine, "MeanDeviation", images, outputs=2, tolerance=5e-5)
        np.testing.assert_allclose(actual, np.float32(expected), rtol=1e-6, strict=True)


def test_min_max(engine, batches):
    for images in batches:
        actual = run_everywhere(engine, "MinMax", images, outputs=4)
        for i, dtype in enumerate([np.uint8, np.uint8, np.int32, np.int32]):
            expected = each_plane(lambda plane, i=i: cv2.minMaxLoc(plane)[i], images)
            assert_within(actual[i], expected.astype(dtype))


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
def test_large_image_loses_nothing(engine, backend):
    """Its sum passes 2^32, a count passes 2^24, and the deviation is tiny beside the mean."""
    height, width = 4101, 4201
    count = height * width
    image = np.full((1, height, width, 1), 255, np.uint8)
    image[0, 4000, [4100, 4200]] = 254

    def run(operator):
        return engine(*model_of(operator, [image], OUTPUTS[operator]), backend=backend, threads=3)

    assert run("Histogram")[0][0, 0, 253:].tolist() == [0, 2, count - 2]
    assert np.array_equal(run("Equalise")[0], (image - 254) * 255)
    share = 2 / count
    expected = [255 - share, np.sqrt(share * (1 - share))]
    np.testing.assert_allclose(np.ravel(run("MeanDeviation")), expected, rtol=1e-6)
    assert [each.ravel().tolist() for each in run("MinMax")] == [[254], [255], [4100, 4000], [0, 0]]
    sums = run("Integral")[0][0, ..., 0]
    assert sums[-1, -1] == 255 * count - 2 - 2**32
    box = np.diff(np.diff(sums[np.ix_([4000, height], [4000, width])]), axis=0)
    assert box.item() == image[0, 4000:, 4000:].sum()


@pytest.mark.parametrize("operator", OUTPUTS)
def test_refuses_what_is_not_an_image(engine, operator):
    for images, message in [
        (noise(3, 3)[0], "[N,H,W,C]"),
        (noise(3, 3, 5), "1 to 4 channels"),
        (noise(0, 3), "from 1 to 32767"),
        (noise(3, 3, dtype=np.int16), "UINT8"),
    ]:
        assert message in refusal(engine, operator, images, outputs=OUTPUTS[operator])


@pytest.mark.parametrize("bins", [0, 257])
def test_refuses_bins_out_of_range(engine, bins):
    assert "'bins' from 1 to 256" in refusal(engine, "Histogram", noise(3, 3), bins=bins)
