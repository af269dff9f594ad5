"""Corners, HOG and optical flow against OpenCV."""

import cv2
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from vision import (
    DOMAIN,
    ODD_SIZES,
    PHOTOS,
    Constant,
    assert_within,
    model_of,
    noise,
    photo,
    refusal,
    run_everywhere,
)

TINY_HOG = {"window_height": 8, "window_width": 12, "cell_size": 2, "bins": 5}


def middle(name, height, width, mode="L"):
    image = photo(name, mode)
    top, left = (image.shape[1] - height) // 2, (image.shape[2] - width) // 2
    return image[:, top : top + height, left : left + width].copy()


def lists_of(engine, operator, *operands, padding, **options):
    """Each image's places and scores, once their order and padding have been checked."""
    outputs = run_everywhere(engine, operator, *operands, outputs=3, **options)
    for places, scores, count in zip(*outputs, strict=True):
        assert (places[count:] == padding).all()
        assert not scores[count:].any()
        assert (np.diff(scores[:count]) <= 0).all()
        yield places[:count], scores[:count]


def check_fast(engine, images, threshold=10, suppress=1):
    options = {"threshold": threshold, "suppress": suppress, "max_corners": 30000}
    found = lists_of(engine, "FastCorners", images, padding=-1, **options)
    for image, (points, scores) in zip(images, found, strict=True):
        expected = cv2.FastFeatureDetector_create(threshold, bool(suppress)).detect(image)
        actual = zip(map(tuple, points.tolist()), (scores * suppress).tolist(), strict=True)
        assert sorted(actual) == sorted((corner.pt, corner.response) for corner in expected)


@pytest.mark.parametrize("name", PHOTOS)
def test_fast_on_photos(engine, name):
    check_fast(engine, middle(name, 200, 300))
    check_fast(engine, middle(name, 100, 150), threshold=20, suppress=0)


@pytest.mark.parametrize("size", [*ODD_SIZES, (7, 7), (8, 70)])
def test_fast_on_odd_sizes(engine, size):
    check_fast(engine, noise(*size), threshold=1)


def test_a_short_list_keeps_the_strongest(engine):
    ((points, _),) = lists_of(engine, "FastCorners", noise(40, 50, images=1), padding=-1)
    ((few, _),) = lists_of(
        engine, "FastCorners", noise(40, 50, images=1), padding=-1, max_corners=7
    )
    assert len(points) > 7
    assert_within(few, points[:7])


def check_harris(engine, images, block_size=3, k=0.04, quality=0.01, min_distance=0.0):
    options = {"block_size": block_size, "k": k, "quality": quality, "min_distance": min_distance}
    found = lists_of(engine, "HarrisCorners", images, padding=-1, max_corners=100, **options)
    for image, (points, scores) in zip(images, found, strict=True):
        expected = cv2.goodFeaturesToTrack(
            image, 100, quality, min_distance, blockSize=block_size, useHarrisDetector=True, k=k
        )
        expected = [] if expected is None else expected.reshape(-1, 2).tolist()
        assert sorted(points.tolist()) == sorted(expected)
        response = cv2.cornerHarris(image, block_size, 3, k)
        x, y = points.astype(int).T
        assert_within(scores, response[y, x], 1e-5 * response.max())


@pytest.mark.parametrize("name", PHOTOS)
def test_harris_on_photos(engine, name):
    check_harris(engine, middle(name, 200, 300), min_distance=10.0)
    check_harris(engine, middle(name, 80, 100), block_size=2, k=0.06, quality=0.001)
    check_harris(engine, middle(name, 60, 90), block_size=7, min_distance=2.5)


@pytest.mark.parametrize("size", ODD_SIZES)
def test_harris_on_odd_sizes(engine, size):
    check_harris(engine, noise(*size))
    check_harris(engine, noise(*size), block_size=4, min_distance=3.0)


def opencv_hog(window_height=128, window_width=64, cell_size=8, bins=9, gamma=1, **options):
    """A `HOGDescriptor` for our attributes, and its window stride."""
    # With several threads, `detectMultiScale` now and then pairs boxes with others' scores.
    cv2.setNumThreads(1)
    block, stride = options.get("block_size", 2 * cell_size), options.get("block_stride", cell_size)
    sizes = (window_width, window_height), (block, block), (stride, stride), (cell_size, cell_size)
    hog = cv2.HOGDescriptor(*sizes, bins, 1, -1, 0, 0.2, bool(gamma))
    return hog, (options.get("window_stride", cell_size),) * 2


def check_descriptors(engine, images, **attributes):
    actual = run_everywhere(engine, "HogDescriptor", images, tolerance=1e-5, **attributes)
    hog, stride = opencv_hog(**attributes)
    expected = np.stack([hog.compute(image, stride) for image in images])
    assert actual.shape[-1] == hog.getDescriptorSize()
    assert_within(actual.reshape(expected.shape), expected, 1e-3)


@pytest.mark.parametrize("name", PHOTOS)
def test_descriptors_of_photos(engine, name):
    check_descriptors(engine, middle(name, 150, 99))
    check_descriptors(engine, middle(name, 128, 64, "RGB"))


@pytest.mark.parametrize(
    "attributes",
    [
        {"gamma": 0, "window_stride": 4},
        {"window_stride": 12, "bins": 32},
        {"block_size": 24, "window_stride": 40},
        {"block_size": 8, "bins": 4},
        {"cell_size": 4, "block_size": 16, "block_stride": 8},
    ],
    ids=str,
)
def test_descriptor_geometries(engine, attributes):
    image = middle("camera.png", 77, 83)
    check_descriptors(engine, image, window_height=48, window_width=32, **attributes)


@pytest.mark.parametrize("size", [(8, 12), (9, 64), (17, 33)])
@pytest.mark.parametrize("channels", [1, 3])
def test_descriptors_on_odd_sizes(engine, size, channels):
    check_descriptors(engine, noise(*size, channels), **TINY_HOG)


def check_detections(engine, images, weights, threshold, scale_step, min_neighbours, **geometry):
    """Returns how many there were."""
    options = {"threshold": threshold, "scale_step": scale_step, "min_neighbours": min_neighbours}
    options |= {"max_detections": 2000, "padding": 0, "tolerance": 1e-4}
    found = list(lists_of(engine, "HogDetect", images, Constant(weights), **options, **geometry))
    hog, stride = opencv_hog(**geometry)
    hog.setSVMDetector(weights)
    for image, (boxes, scores) in zip(images, found, strict=True):
        step = float(np.float32(scale_step))
        their_boxes, their_scores = hog.detectMultiScale(
            image, threshold, stride, (0, 0), step, min_neighbours
        )
        expected = sorted(zip(map(list, their_boxes), np.ravel(their_scores), strict=True))
        actual = sorted(zip(boxes.tolist(), scores, strict=True))
        assert [box for box, _ in actual] == [box for box, _ in expected]
        np.testing.assert_allclose([s for _, s in actual], [s for _, s in expected], 0, 2e-3)
    return sum(len(boxes) for boxes, _ in found)


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize(("scale_step", "min_neighbours"), [(1.05, 2), (1.3, 0), (1.0, 1)])
def test_the_people_detector(engine, mode, scale_step, min_neighbours):
    image = np.atleast_3d(cv2.resize(photo("astronaut.png", mode)[0], (176, 190)))[None]
    weights = cv2.HOGDescriptor.getDefaultPeopleDetector()
    assert check_detections(engine, image, weights, -2.0, scale_step, min_neighbours) > 0


def tiny_detector():
    return np.random.default_rng(0).normal(0, 0.3, 300).astype(np.float32)


@pytest.mark.parametrize("min_neighbours", [0, 1, 3])
def test_many_groups_in_a_batch(engine, min_neighbours):
    images = np.concatenate([middle(name, 61, 83) for name in PHOTOS[:3]])
    assert (
        check_detections(engine, images, tiny_detector(), 0.9, 1.2, min_neighbours, **TINY_HOG) > 9
    )


@pytest.mark.parametrize("size", [(8, 12), (9, 64), (17, 33)])
def test_detection_on_odd_sizes(engine, size):
    assert (
        check_detections(engine, noise(*size, 3), tiny_detector(), -100.0, 1.2, 0, **TINY_HOG) > 0
    )


@pytest.mark.parametrize("backend", ["reference", "cpu", "opencl"])
def test_nothing_is_detected_where_no_window_fits(engine, backend):
    for size in ODD_SIZES[:5]:
        model = model_of(
            "HogDetect", [noise(*size), tiny_detector()], 3, threshold=-9.0, **TINY_HOG
        )
        assert not any(output.any() for output in engine(*model, backend=backend))


def check_flow(engine, previous, following, points, size=21, levels=3, iterations=30):
    """Returns the status."""
    options = {"size": size, "levels": levels, "iterations": iterations, "tolerance": 0.02}
    moved, status = run_everywhere(
        engine, "OpticalFlow", previous, following, points, outputs=2, **options
    )
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, iterations, 0.01)
    for i, start in enumerate(points):
        expected, found, _ = cv2.calcOpticalFlowPyrLK(
            previous[i],
            following[i],
            start,
            None,
            winSize=(size, size),
            maxLevel=levels,
            criteria=stop,
        )
        assert_within(status[i], found.ravel())
        assert_within(moved[i], np.where(found, expected, np.float32(-1)), 0.02)
    return status


def turned(images):
    motion = cv2.getRotationMatrix2D((100, 80), 1.0, 1.01) + np.array([[0, 0, 2.3], [0, 0, -1.6]])
    size = images.shape[2:0:-1]
    moved = [cv2.warpAffine(x, motion, size, borderMode=cv2.BORDER_REFLECT) for x in images]
    return np.stack(moved)[..., None]


@pytest.mark.parametrize(
    "options", [{}, {"size": 14, "levels": 1}, {"size": 51, "levels": 0, "iterations": 4}], ids=str
)
def test_flow_on_photos(engine, options):
    images = np.concatenate([middle(name, 181, 243) for name in PHOTOS])
    points = np.stack([cv2.goodFeaturesToTrack(x, 20, 0.001, 8).reshape(-1, 2) for x in images])
    assert check_flow(engine, images, turned(images), points + 0.25, **options).mean() > 0.9


@pytest.mark.parametrize("size", ODD_SIZES)
def test_flow_on_odd_sizes(engine, size):
    images = noise(*size)
    points = np.float32([[[0, 0], [0.5, 0.5], [0.99, 0.99]]] * 2) * np.float32(size[::-1])
    following = (images * 0.95).astype(np.uint8)
    check_flow(engine, images, following, points, size=7, iterations=2)


def test_points_outside_the_image_are_lost(engine):
    points = np.float32([[[9, 9], [-1, -1], [np.nan, 3], [3, np.inf], [-1e30, 3], [30, 3]]])
    image = noise(20, 30, images=1)
    moved, status = run_everywhere(
        engine, "OpticalFlow", image, image, points, outputs=2, tolerance=1e-4
    )
    assert status.tolist() == [[1, 0, 0, 0, 0, 0]]
    assert_within(moved, np.float32([[[9, 9]] + [[-1, -1]] * 5]), 1e-4)


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
def test_a_model_of_any_size_tracks_its_own_corners_and_detects(engine, backend):
    nodes = [
        helper.make_node("HarrisCorners", ["a"], ["p", "s", "n"], domain=DOMAIN, quality=0.1),
        helper.make_node("OpticalFlow", ["a", "b", "p"], ["q", "found"], domain=DOMAIN),
        helper.make_node("HogDetect", ["a", "w"], ["x", "y", "hits"], domain=DOMAIN, **TINY_HOG),
    ]
    graph = helper.make_graph(
        nodes,
        "track",
        [helper.make_tensor_value_info(x, TensorProto.UINT8, ["N", "H", "W", 1]) for x in "ab"],
        [helper.make_empty_tensor_value_info(name) for name in ["p", "n", "q", "found", "hits"]],
        [numpy_helper.from_array(tiny_detector(), "w")],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(DOMAIN, 1)]
    engine.load(helper.make_model(graph, opset_imports=opsets, ir_version=10), backend)
    for size in [(120, 160), (91, 75)]:
        scene = middle("camera.png", *size)
        feeds = {"a": scene[:, 1:, 2:], "b": scene[:, :-1, :-2]}
        (points,), (count,), (moved,), (found,), (hits,) = engine.run(feeds)
        assert 0 < count < 1000
        assert hits > 0
        assert not found[count:].any()
        np.testing.assert_allclose(np.median((moved - points)[:count], 0), [2, 1], atol=0.02)


GREY = noise(128, 64)
POINTS = np.zeros((2, 3, 2), np.float32)
WEIGHTS = np.zeros(3780, np.float32)


@pytest.mark.parametrize(
    ("operator", "operands", "attributes", "message"),
    [
        ("FastCorners", [noise(9, 9, 3)], {}, "1 channel"),
        ("FastCorners", [GREY], {"threshold": 0}, "'threshold' from 1 to 255"),
        ("FastCorners", [GREY], {"max_corners": 2**40}, "'max_corners'"),
        ("HarrisCorners", [GREY], {"block_size": 46}, "'block_size' from 2 to 45"),
        ("HarrisCorners", [GREY], {"min_distance": np.nan}, "'min_distance'"),
        ("HogDescriptor", [noise(1, 1)], {}, "no smaller than the window of 128x64"),
        ("HogDescriptor", [GREY], {"block_size": 20}, "1 to 4 cells of 8"),
        ("HogDescriptor", [GREY], {"window_width": 60}, "do not fill a window"),
        ("HogDescriptor", [GREY], {"cell_size": 16, "window_stride": 3}, "share a factor"),
        ("HogDescriptor", [GREY], {"block_stride": 1}, "65536 numbers at most"),
        ("HogDetect", [GREY, WEIGHTS[1:]], {}, "weights of shape [3780], or [3781]"),
        ("HogDetect", [GREY, WEIGHTS], {"scale_step": 0.5}, "'scale_step' from 1 to 4"),
        ("OpticalFlow", [GREY, noise(9, 9), POINTS], {}, "next images"),
        ("OpticalFlow", [GREY, GREY, POINTS[:1]], {}, "points"),
        ("OpticalFlow", [GREY, GREY, POINTS], {"size": 52}, "'size' from 3 to 51"),
    ],
)
def test_refusals(engine, operator, operands, attributes, message):
    outputs = {"HogDescriptor": 1, "OpticalFlow": 2}.get(operator, 3)
    assert message in refusal(engine, operator, *operands, outputs=outputs, **attributes)
