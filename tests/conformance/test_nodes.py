"""ONNX's own node tests, from the onnx package.

A case either passes or is listed in refusals.tsv with the words of its refusal. A wrong answer, a
new refusal and a listed case that now passes all fail.
"""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import ROOT, SENNIT
from onnx import TensorProto, numpy_helper
from runner import RefusalError, assert_close, input_names

DATA = Path(onnx.__file__).parent / "backend/test/data/node"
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


@pytest.mark.parametrize("form", ["inputs", "initializers"])
@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("case", CASES)
def test_node(engine, case, backend, form):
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
        with pytest.raises(RefusalError) as refusal:
            engine(model, feeds, backend=backend)
        assert REFUSALS[case] in str(refusal.value)
    else:
        expected = expected_outputs(folder, model, feeds)
        assert_close(engine(model, feeds, backend=backend), expected, **tolerances(folder))


def test_the_page_of_operators_is_current():
    generated = subprocess.check_output([SENNIT.parent / "list_operators"], text=True)
    assert (ROOT / "docs/operators.md").read_text() == generated
