"""Writes a fuzzer's first inputs to FOLDER/seeds, and the words it tries to FOLDER/dictionary."""

import argparse
import io
import itertools
import shutil
from pathlib import Path

import numpy as np
import onnx
from google.protobuf import json_format, text_format
from node_cases import CASES, DATA, read_arrays
from onnx import numpy_helper
from runner import input_names
from test_random_graphs import generate
from tritonclient.grpc import model_config_pb2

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


CONFIG_TENSORS = [
    "",
    'input { name: "x" data_type: TYPE_FP32 dims: [4] } output { name: "y" dims: [4] }',
    'input { name: "x" dims: [-1, -1] } output { name: "y" dims: [-1] label_filename: "l.txt" }',
    'input { name: "x" dims: [2, 2] reshape { shape: [4] } } input { name: "mask" dims: [1] }',
    'input { name: "x" dims: [1] reshape {} } output { name: "y" dims: [1] reshape {} }',
    'output { name: "y" dims: [-1, 1, 4] reshape { shape: [-1, 4] } }',
]
CONFIG_SETTINGS = [
    'name: "m" platform: "onnxruntime_onnx" default_model_filename: "a.onnx" # a comment\r\n',
    'backend: "onnxruntime" version_policy { specific { versions: [1, 3] } }',
    "instance_group [{ kind: KIND_GPU count: 2 gpus: [0, 1] }, { kind: KIND_CPU }]",
    'parameters { key: "sennit.precision" value { string_value: "bf16" } }'
    'parameters { key: "sennit.devices" value { string_value: "0,2" } }',
    "dynamic_batching { preferred_batch_size: [2, 4] max_queue_delay_microseconds: 100"
    " priority_levels: 2 default_priority_level: 1 default_queue_policy { max_queue_size: 4 }"
    " priority_queue_policy { key: 1 value { default_timeout_microseconds: 5 } } }",
    "response_cache { enable: true } optimization { execution_accelerators {"
    ' gpu_execution_accelerator { name: "tensorrt" } } }',
    'model_warmup { name: "w" batch_size: 1 count: 2'
    ' inputs { key: "x" value { data_type: TYPE_FP32 dims: [4] zero_data: true } } }',
    'platform: "ensemble" ensemble_scheduling { step { model_name: "a" model_version: -1'
    ' input_map { key: "x" value: "x" } output_map { key: "y" value: "y" } } }',
    "sequence_batching { oldest {} }",
]


def config_seeds():
    for rows, tensors, settings in itertools.product([0, 8], CONFIG_TENSORS, CONFIG_SETTINGS):
        text = f"max_batch_size: {rows}\n{tensors}\n{settings}"
        config = text_format.Parse(text, model_config_pb2.ModelConfig())
        yield text.encode()
        yield json_format.MessageToJson(config).encode()
        yield config.SerializeToString()


def names_in(message):
    """Of the fields and enumerators of a message type, and of those that it holds."""
    for field in message.fields:
        yield field.name
        if field.enum_type:
            yield from field.enum_type.values_by_name
        if field.message_type:
            yield from names_in(field.message_type)


def config_words():
    own = [f"sennit.{key}" for key in ["winograd", "disabled_passes", "backend", "devices"]]
    return [
        *names_in(model_config_pb2.ModelConfig.DESCRIPTOR),
        *own,
        "\ufeff",
        "-1",
        str(2**63 - 1),
    ]


TARGETS = {
    "config": (config_seeds, config_words),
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
