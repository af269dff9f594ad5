"""ONNX's own node tests, from the onnx package.

A case either passes or is listed in refusals.tsv with the words of its refusal. A wrong answer, a
new refusal and a listed case that now passes all fail.
"""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from runner import RefusalError, assert_close, input_names

DATA = Path(onnx.__file__).parent / "backend/test/data/node"
FORMS = ["inputs", "initializers"]
TYPES = {
    getattr(TensorProto, name)
    for name in ["FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16", "BOOL"]
    + [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
}
REFUSALS = dict(
    line.split("\t") for line in (Path(__file__).parent / "refusals.tsv").read_text().splitlines()
)


def in_scope(folder):
    """In the default domain, with inputs and outputs that are tensors of our types."""
    graph = onnx.load(folder / "model.onnx").graph
    return all(node.domain in ("", "ai.onnx") for node in graph.node) and all(
        value.type.tensor_type.elem_type in TYPES for value in [*graph.input, *graph.output]
    )


CASES = sorted(folder.name for folder in DATA.iterdir() if in_scope(folder))


def read_arrays(folder, prefix, count):
    files = (folder / f"test_data_set_0/{prefix}_{index}.pb" for index in range(count))
    return [numpy_helper.to_array(onnx.load_tensor(file)) for file in files]


def expected_outputs(folder, model, feeds):
    if folder.name.startswith("test_dft_inverse"):
        # These stored outputs have rounding noise of 2e-7 where the transform is exactly 0, which
        # is more than the tolerance. So they are computed again, in double precision.
        signal = feeds["x"].astype(np.float64) @ [1, 1j]
        transform = np.fft.ifft(signal, axis=1)
        return [np.stack([transform.real, transform.imag], axis=-1).astype(np.float32)]
    return read_arrays(folder, "output", len(model.graph.output))


def tolerances(folder):
    """Those of ONNX's own test runner."""
    file = folder / "data.json"
    stated = json.loads(file.read_text()) if file.exists() else {}
    return {"rtol": stated.get("rtol", 1e-3), "atol": stated.get("atol", 1e-7)}


def check_case(engine, case, backend, form):
    folder = DATA / case
    model = onnx.load(folder / "model.onnx")
    names = input_names(model)
    feeds = dict(zip(names, read_arrays(folder, "input", len(names)), strict=True))
    if form == "initializers":
        # Only so does a case reach the kernels for constant weights.
        model.graph.initializer.extend(numpy_helper.from_array(feeds[n], n) for n in names[1:])

    # Dropout in training mode is not random if its ratio is known to be 0.
    is_known_pure = case.startswith("test_training_dropout_zero_ratio") and form == "initializers"
    if case in REFUSALS and not is_known_pure:
        assert REFUSALS[case] in refusal_of(engine, model, feeds, backend)
    else:
        expected = expected_outputs(folder, model, feeds)
        assert_close(engine(model, feeds, backend=backend), expected, **tolerances(folder))


def refusal_of(engine, model, feeds, backend):
    try:
        engine(model, feeds, backend=backend)
    except RefusalError as refusal:
        return str(refusal)
    return "it was not refused"
