"""Writes a fuzzer's first inputs to FOLDER/seeds, and the words it tries to FOLDER/dictionary."""

import argparse
import io
import itertools
import shutil
from pathlib import Path

import numpy as np
import onnx
from node_cases import CASES, DATA, read_arrays
from onnx import numpy_helper
from runner import input_names
from test_random_graphs import generate

# As scripts/fuzz passes to libFuzzer.
MAX_SEED_BYTES = 16384


def npy_seeds():
    types = ["<f2", "<f4", ">f8", "|i1", ">i2", "<i4", "<i8", "|u1", "<u4", ">u8", "|b1", "<U2"]
    for dtype, shape, order in itertools.product(types, [(), (0, 3), (2, 3, 2)], "CF"):
        for version in [(1, 0), (3, 0)]:
            file = io.BytesIO()
            np.lib.format.write_array(file, np.ones(shape, dtype, order), version)
            yield file.getvalue()


def npy_words():
    return ["'descr'", "'shape'", "'fortran_order'", "True", "False", "4294967296", "-1", "L,"]


def onnx_seeds():
    for case in CASES:
        model = onnx.load(DATA / case / "model.onnx")
        yield model.SerializeToString()
        # Shape rules and passes do most with constant operands, and with free axes.
        names = input_names(model)
        arrays = read_arrays(DATA / case, "input", len(names))
        model.graph.initializer.extend(map(numpy_helper.from_array, arrays[1:], names[1:]))
        for value in model.graph.input[:1]:
            for dim in value.type.tensor_type.shape.dim[:1]:
                dim.dim_param = "batch"
        yield model.SerializeToString()
    for seed in range(200):
        yield generate(seed)[0].SerializeToString()
    yield model_with_rare_parts().SerializeToString()


def model_with_rare_parts():
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 18, "my": 1]>
        main (float[n, 2] x) => (float[n, 2] y) { t = my.scale <by = 2.0> (x)  y = Add(t, sparse) }
        <domain: "my", opset_import: ["": 13]>
        scale <by> (a) => (b) { c = Constant <value_float: float = @by> ()  b = Mul(a, c) }
    """)
    values = numpy_helper.from_array(np.ones(1, np.float32), "sparse")
    indices = numpy_helper.from_array(np.ones(1, np.int64))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, indices, [2]))
    return model


def onnx_words():
    schemas = onnx.defs.get_all_schemas_with_history()
    names = [name for schema in schemas for name in [schema.name, *schema.attributes]]
    return [*names, "ai.sennit", "com.microsoft", "captures", "location", "offset", "length"]


TARGETS = {
    "npy": (npy_seeds, npy_words),
    "onnx": (onnx_seeds, onnx_words),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    seeds, words = TARGETS[arguments.target]

    folder = arguments.folder / "seeds"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for number, seed in enumerate(seeds()):
        if len(seed) <= MAX_SEED_BYTES:
            (folder / str(number)).write_bytes(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in sorted(set(words())))
    (arguments.folder / "dictionary").write_text("".join(f'"{word}"\n' for word in escaped))


if __name__ == "__main__":
    main()
