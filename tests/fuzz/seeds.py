"""Writes a fuzzer's first inputs to FOLDER/seeds, and the words it tries to FOLDER/dictionary."""

import argparse
import gzip
import io
import itertools
import json
import shutil
import zlib
from pathlib import Path

import numpy as np
import onnx
from google.protobuf import json_format, text_format
from node_cases import CASES, DATA, read_arrays
from onnx import numpy_helper
from PIL import Image
from runner import input_names
from test_random_graphs import generate
from tritonclient.grpc import model_config_pb2, service_pb2

# As scripts/fuzz passes to libFuzzer.
MAX_SEED_BYTES = 16384


def image_seeds():
    exif = Image.Exif()
    kinds = [("JPEG", mode) for mode in ["L", "RGB", "CMYK"]]
    kinds += [("PNG", mode) for mode in ["1", "P", "LA", "RGB", "I;16"]]
    for (kind, mode), orientation in itertools.product(kinds, range(1, 9)):
        exif[0x112] = orientation
        picture = Image.radial_gradient("L").resize((19, 10)).convert(mode)
        picture.save(file := io.BytesIO(), kind, exif=exif, progressive=orientation % 2)
        yield file.getvalue()


def image_words():
    return ["Exif\0\0", "II*\0", "MM\0*", "Adobe", "eXIf", "tRNS", "IDAT", "IEND"]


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
    'input { name: "x" data_type: TYPE_FP32 dims: [4] }'
    'output { name: "y" data_type: TYPE_FP32 dims: [4] }',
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


# The protocol's name, NumPy's, and the field of a gRPC message's typed contents.
REQUEST_TYPES = [
    ("BOOL", "?", "bool"),
    ("INT8", "i1", "int"),
    ("INT64", "i8", "int64"),
    ("UINT16", "u2", "uint"),
    ("UINT64", "u8", "uint64"),
    ("FP16", "f2", None),
    ("BF16", "f2", None),
    ("FP32", "f4", "fp32"),
    ("FP64", "f8", "fp64"),
]
SHARED = {"shared_memory_region": "r", "shared_memory_byte_size": 8, "shared_memory_offset": 1}


def grpc_request(inputs, output_parameters, raw):
    message = service_pb2.ModelInferRequest(model_name="m", id="1")
    message.parameters["priority"].uint64_param = 1
    message.parameters["timeout"].int64_param = 5
    for name, datatype, shape, values, data, field in inputs:
        tensor = message.inputs.add(name=name, datatype=datatype, shape=shape)
        if raw or not field:
            message.raw_input_contents.append(data)
        else:
            elements = (v.encode() if isinstance(v, str) else v for v in np.ravel(values).tolist())
            getattr(tensor.contents, f"{field}_contents").extend(elements)
    parameters = message.outputs.add(name="x").parameters
    for key, value in output_parameters.items():
        setattr(parameters[key], "string_param" if isinstance(value, str) else "int64_param", value)
    return message.SerializeToString()


def rest_request(inputs, output_parameters, raw):
    """The JSON, and the bytes that follow it."""
    tensors = [
        {"name": name, "datatype": datatype, "shape": shape}
        | ({"parameters": {"binary_data_size": len(data)}} if raw else {"data": values})
        for name, datatype, shape, values, data, _ in inputs
    ]
    outputs = [{"name": "x", "parameters": output_parameters | {"binary_data": raw}}]
    parameters = {"priority": 1, "timeout": 5, "binary_data_output": raw}
    head = json.dumps({"id": "1", "parameters": parameters, "inputs": tensors, "outputs": outputs})
    return head.encode(), b"".join(data for *_, data, _ in inputs if raw)


def http_requests(head, tail):
    start = b"POST /v2/models/m/infer HTTP/1.1\r\nHost: a\r\nAccept-Encoding: gzip;q=0.5, *\r\n"
    start += b"Inference-Header-Content-Length: %d\r\n" % len(head)
    for coding, compress in [
        (b"identity", bytes),
        (b"gzip", gzip.compress),
        (b"deflate", zlib.compress),
    ]:
        body = compress(head + tail)
        coded = start + b"Content-Encoding: %s\r\n" % coding
        yield coded + b"Content-Length: %d\r\n\r\n%s" % (len(body), body)
        yield coded + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)


def request_seeds():
    def numbers(name, shape, datatype, dtype, field):
        array = np.ones(shape, dtype)
        return name, datatype, shape, array.tolist(), array.tobytes(), field

    requests = [
        [numbers("x", shape, *kind)] for kind in REQUEST_TYPES for shape in [[2, 2], [2, 0]]
    ]
    requests.append([("x", "BYTES", [2], ["a", "\u00e9"], b"\1\0\0\0a\0\0\0\0", "bytes")])
    requests.append(
        [numbers("x", [1, 2], "FP32", "f4", "fp32"), numbers("mask", [1], "INT64", "i8", "int64")]
    )
    for request in itertools.product(requests, [{}, {"classification": 2}, SHARED], [False, True]):
        yield grpc_request(*request)
        head, tail = rest_request(*request)
        yield head + (b"\0" + tail if tail else b"")
        yield from http_requests(head, tail)
    yield from http_requests(b"", bytes(16))


def request_words():
    numbers = ["-1", "1e999", "-0.0", "NaN", "-Infinity", str(2**31), str(2**63 - 1), str(2**64)]
    keys = ["sequence_id", "sequence_start", "sequence_end", "classification", *SHARED]
    return [*numbers, *keys, "null", "true", "[]", "{}", "\\ud800", "\\u0000", "UINT8", "INT32"]


TARGETS = {
    "request": (request_seeds, request_words),
    "config": (config_seeds, config_words),
    "image": (image_seeds, image_words),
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
