"""The trained models in SENNIT_TEST_DATA/zoo, each with an input and ONNX Runtime's output."""

import os
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper
from runner import input_names, relative_error

FOLDERS = (
    sorted(file.parent for file in Path(os.environ["SENNIT_TEST_DATA"]).glob("zoo/*/model.onnx"))
    if "SENNIT_TEST_DATA" in os.environ
    else []
)


class ZooCase:
    def __init__(self, folder):
        self.file = folder / "model.onnx"
        model = onnx.load(self.file, load_external_data=False)

        def read(prefix, names):
            files = (folder / f"test_data_set_0/{prefix}_{i}.pb" for i in range(len(names)))
            arrays = (numpy_helper.to_array(onnx.load_tensor(file)) for file in files)
            return dict(zip(names, arrays, strict=True))

        self.inputs = read("input", input_names(model))
        self.outputs = read("output", [value.name for value in model.graph.output])
        self.operators = {node.op_type for node in model.graph.node}
        self.is_quantised = "QuantizeLinear" in self.operators
        self.is_half = model.graph.output[0].type.tensor_type.elem_type == TensorProto.FLOAT16

    def check(self, outputs):
        # One rounding step early in a quantised network moves everything after it.
        limit = 0.1 if self.is_quantised else 2e-2 if self.is_half else 1e-4
        for actual, (name, expected) in zip(outputs, self.outputs.items(), strict=True):
            assert relative_error(actual, expected) <= limit, name
            if self.is_quantised:
                np.testing.assert_array_equal(actual.argmax(-1), expected.argmax(-1))
