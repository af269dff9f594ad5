"""DecodeImage against Pillow, byte for byte."""

import base64
import io
import itertools

import numpy as np
import pytest
from harness import outside_data
from image_files import (
    across_then_down,
    chunk,
    claiming_size,
    encode,
    exif,
    png,
    resize_and_crop,
    with_app1,
)
from PIL import Image, ImageOps
from vision import (
    ODD_SIZES,
    PHOTOS,
    assert_within,
    model_of,
    noise,
    photo,
    refusal,
    run_everywhere,
)

PIXELS = noise(37, 70, 3)[0]
JPEG = encode(PIXELS, "JPEG")
PROGRESSIVE = encode(PIXELS, "JPEG", progressive=True)
PNG = encode(PIXELS, "PNG")
EXIF = b"Exif\0\0"


def batch(*files):
    return np.array(files, object)


def opened(file):
    return ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGB")


def check(engine, *files, peer=lambda picture: picture, **attributes):
    actual = run_everywhere(engine, "DecodeImage", batch(*files), **attributes)
    assert_within(actual, np.stack([peer(opened(file)) for file in files]))


def test_photos_as_imagenet_models_take_them(engine):
    files = [outside_data(f"images/{name}").read_bytes() for name in PHOTOS]
    attributes = {"height": 224, "width": 224, "fit": "crop", "shorter_side": 256}
    check(engine, *files, peer=lambda p: resize_and_crop(p, 256, 224, 224), **attributes)


def test_mixed_sizes_and_formats(engine):
    kinds = itertools.product(ODD_SIZES, ["JPEG", "PNG"])
    files = [encode(noise(*size, 3)[0], kind) for size, kind in kinds]
    files += [with_app1(JPEG, EXIF + exif(turn, "<")) for turn in [3, 6]]
    size = {"height": 9, "width": 14}
    check(engine, *files, peer=lambda p: across_then_down(p, 14, 9), **size)
    check(engine, *files, peer=lambda p: resize_and_crop(p, 14, 9, 14), fit="crop", **size)


def test_letterbox(engine):
    def padded(picture):
        scaled = picture.resize((20, 11), Image.Resampling.BILINEAR)
        return ImageOps.expand(scaled, (0, 4, 0, 5), (114,) * 3)

    check(engine, JPEG, PNG, peer=padded, height=20, width=20, fit="letterbox", pad_value=114)


def test_kinds_of_jpeg(engine):
    pixels = photo("chelsea.png")[0, 100:175, 150:251]
    files = [
        encode(pixels, "JPEG", mode, progressive=progressive, subsampling=subsampling)
        for mode, progressive, subsampling in itertools.product(["RGB", "L"], [0, 1], [0, 1, 2])
    ]
    files += [encode(pixels, "JPEG", keep_rgb=True), encode(pixels, "JPEG", restart_marker_rows=1)]
    inks = Image.fromarray(np.dstack([pixels, pixels[::-1, :, 0]]), "CMYK")
    inks.save(file := io.BytesIO(), "JPEG")
    cmyk = file.getvalue()
    transform = cmyk.index(b"Adobe") + 11
    ycck = cmyk[:transform] + b"\2" + cmyk[transform + 1 :]
    assert opened(ycck) != opened(cmyk)
    check(engine, *files, cmyk, ycck)


@pytest.mark.parametrize("size", [(1, 1), (3, 5), (17, 33)])
def test_kinds_of_png(engine, size):
    palette = chunk(b"PLTE", noise(1, 256, 3)[0].tobytes()) + chunk(b"tRNS", b"\0\x80")
    gamma = chunk(b"gAMA", (100_000).to_bytes(4))
    # Colour type, channels and depths.
    kinds = [(0, 1, [1, 2, 4, 8]), (2, 3, [8, 16]), (3, 1, [1, 2, 4, 8])]
    kinds += [(4, 2, [8, 16]), (6, 4, [8, 16])]
    files = []
    for (colour_type, channels, depths), interlaced in itertools.product(kinds, [False, True]):
        before = gamma + palette * (colour_type == 3)
        for depth in depths:
            samples = noise(*size, channels, dtype=np.uint16)[0] >> (16 - depth)
            files.append(png(samples, colour_type, depth, interlaced=interlaced, before=before))
    files.append(encode(noise(*size, 3)[0] // 128, "PNG", transparency=(1, 1, 1)))
    with pytest.warns(UserWarning, match="Transparency"):
        check(engine, *files)


def test_deep_grey_keeps_its_tones(engine):
    samples = noise(5, 7, dtype=np.uint16)[:1]
    actual = run_everywhere(engine, "DecodeImage", batch(png(samples[0], 0, 16)))
    assert_within(actual, (samples >> 8).astype(np.uint8).repeat(3, -1))


@pytest.mark.parametrize("orientation", range(10))
def test_orientation(engine, orientation):
    pixels = noise(70, 67, 3)[0]
    jpeg, files = encode(pixels, "JPEG"), []
    for data in [exif(orientation, "<"), exif(orientation, ">")]:
        files.append(with_app1(jpeg, b"http://ns.adobe.com/xap/1.0/\0<x/>", EXIF + data))
        files.append(png(pixels, 2, 8, before=chunk(b"eXIf", data)))
        files.append(png(pixels, 2, 8, after=chunk(b"eXIf", data)))
    check(engine, *files)


def test_what_does_not_change_the_pixels(engine):
    data = exif(6, ">")
    damaged = [data[:length] for length in range(31)] + [data[:4] + b"\xff" * 4 + data[8:]]
    scan = JPEG.index(b"\xff\xda")
    jpegs = [with_app1(JPEG, EXIF + data) for data in damaged]
    jpegs += [JPEG + PNG, JPEG[:scan] + b"stray" + JPEG[scan:], with_app1(JPEG, *[b""] * 100_000)]
    pngs = [PNG + chunk(b"eXIf", data), png(PIXELS, 2, 8, excess=bytes(100))]
    pngs.append(png(PIXELS, 2, 8, before=chunk(b"zTXt", bytes(9_000_000))))
    [actual] = engine(*model_of("DecodeImage", [batch(*jpegs, *pngs)]))
    assert_within(actual, np.stack([opened(JPEG)] * len(jpegs) + [PIXELS] * len(pngs)))


def test_a_column_of_files_and_none(engine):
    actual = run_everywhere(engine, "DecodeImage", batch(PNG, PNG)[:, None], height=37, width=70)
    assert_within(actual, np.stack([PIXELS] * 2))
    assert run_everywhere(engine, "DecodeImage", batch(), height=2, width=4).shape == (0, 2, 4, 3)


def with_many_scans(jpeg):
    """Repeats the first scan, which sets the same coefficients each time."""
    start = jpeg.index(b"\xff\xda")
    return jpeg[:start] + jpeg[start : jpeg.index(b"\xff\xc4", start)] * 100 + jpeg[start:]


BAD_FILES = {
    "empty": (b"", "got an empty file"),
    "text": (b"hello", "got 5 bytes of something else"),
    "gif": (encode(PIXELS, "GIF"), "got a GIF image"),
    "webp": (encode(PIXELS, "WEBP"), "got a WebP image"),
    "bmp": (encode(PIXELS, "BMP"), "got a BMP image"),
    "tiff": (encode(PIXELS, "TIFF"), "got a TIFF image"),
    "heic": (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "got a HEIC image"),
    "base64 jpeg": (base64.b64encode(JPEG), "got base64 text"),
    "base64 png": (base64.b64encode(PNG), "got base64 text"),
    "cut jpeg": (JPEG[:-100], "JPEG image is truncated"),
    "cut jpeg header": (JPEG[:30], "JPEG image is truncated"),
    "cut exif": (with_app1(JPEG, EXIF + exif(6, "<"))[:20], "JPEG image is truncated"),
    "missing scan": (PROGRESSIVE[: PROGRESSIVE.rindex(b"\xff\xda")], "JPEG image is truncated"),
    "gap in jpeg": (JPEG[:-500] + JPEG[-2:], "cannot decode the JPEG image: Corrupt"),
    "many scans": (with_many_scans(PROGRESSIVE), "more than 100 scans"),
    "cut png": (PNG[:-100], "PNG image is truncated"),
    "cut png header": (PNG[:20], "PNG image is truncated"),
    "changed png": (PNG[:-30] + bytes([PNG[-30] ^ 1]) + PNG[-29:], "cannot decode the PNG image"),
    "overfull png": (png(PIXELS, 2, 8, excess=noise(300, 300).tobytes()), "far more data"),
    "huge jpeg": (claiming_size(JPEG, 30000, 20000), "too large: 20000 wide and 30000 high"),
    "huge png": (claiming_size(PNG, 2**31 - 1, 2**31 - 1), "too large"),
    "long png": (claiming_size(PNG, 1, 32768), "32767 a side"),
    "no rows": (claiming_size(JPEG, 0, 70), "cannot decode the JPEG image"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_files(engine, name):
    file, message = BAD_FILES[name]
    error = refusal(engine, "DecodeImage", batch(PNG, file, b""), height=4, width=4)
    assert message in error
    assert "image 1: " in error


@pytest.mark.parametrize(
    ("files", "attributes", "message"),
    [
        (batch(PNG, encode(PIXELS[1:], "PNG")), {}, "image 1 is 70 wide and 36 high"),
        (batch(JPEG), {"max_pixels": 37 * 70 - 1}, "2589 pixels in all"),
        (batch(PNG, PNG)[None], {}, "[N] or [N,1]"),
        (batch(PNG), {"height": 4}, "'width' is missing"),
        (batch(PNG), {"fit": "crop"}, "'height' is missing"),
        (batch(PNG), {"height": 4, "width": 4, "shorter_side": 8}, "shorter_side"),
        (batch(PNG), {"height": 4, "width": 9, "fit": "crop", "shorter_side": 8}, "from 9 to"),
    ],
)
def test_refusals(engine, files, attributes, message):
    assert message in refusal(engine, "DecodeImage", files, **attributes)
