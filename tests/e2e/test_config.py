"""config.pbtxt, in the styles that Triton's users write it."""

import re
import subprocess

import networks
import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import servers
from google.protobuf import descriptor_pb2, descriptor_pool, json_format
from harness import ROOT, tensors
from networks import port
from onnx import helper
from tritonclient.grpc import InferRequestedOutput, model_config_pb2
from tritonclient.utils import InferenceServerException

RANDOM = np.random.default_rng(0)
DOUBLE = networks.scale(2)


def classifier(batch="batch"):
    """Images to scores of shape [batch, 5, 1, 1], and to their mean, of shape [batch]."""
    nodes = [
        helper.make_node("Conv", ["image", "w"], ["scores"]),
        helper.make_node("ReduceMean", ["scores"], ["mean"], axes=[1, 2, 3], keepdims=0),
    ]
    outputs = [port("scores", [batch, 5, 1, 1]), port("mean", [batch])]
    weights = np.random.default_rng(1).normal(size=(5, 3, 4, 4))
    return networks.model(nodes, [port("image", [batch, 3, 4, 4])], outputs, w=weights)


def difference(a, b, y):
    node = helper.make_node("Sub", ["a", "b"], ["y"])
    return networks.model([node], [port("a", a), port("b", b)], [port("y", y)])


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def reference(model, **arrays):
    return onnxruntime.InferenceSession(model).run(None, arrays)


class Subject:
    """One model of the module's server. "NAME" in a config stands for its name."""

    def __init__(self, server, name):
        self.server, self.client, self.name = server, server.client, name
        self.folder = server.repository / name

    def load(self, config, model=DOUBLE, files=None):
        contents = {"config.pbtxt": config, "1/model.onnx": model} | (files or {})
        for path, content in contents.items():
            if content is None:
                continue
            raw = content.replace("NAME", self.name).encode() if type(content) is str else content
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_bytes(raw)
        self.client.load_model(self.name)

    def refusal(self, *arguments, **options):
        with pytest.raises(InferenceServerException) as error:
            self.load(*arguments, **options)
        assert not self.client.is_model_ready(self.name)
        return error.value.message()

    def infer(self, **arrays):
        return self.client.infer(self.name, tensors(**arrays))

    def rejection(self, **arrays):
        with pytest.raises(InferenceServerException) as error:
            self.infer(**arrays)
        assert error.value.status() == "StatusCode.INVALID_ARGUMENT"
        return error.value.message()

    def top_class(self, output, **arrays):
        wanted = [InferRequestedOutput(output, class_count=1)]
        return self.client.infer(self.name, tensors(**arrays), outputs=wanted).as_numpy(output)

    def shapes(self):
        metadata = self.client.get_model_metadata(self.name)
        return [(t.name, list(t.shape)) for t in [*metadata.inputs, *metadata.outputs]]

    @property
    def config(self):
        return self.client.get_model_config(self.name).config

    @property
    def warnings(self):
        return "\n".join(re.findall(f"the config of '{self.name}': (.*)", self.server.log))


@pytest.fixture(scope="module")
def own_server(tmp_path_factory, private_cache):
    with servers(tmp_path_factory) as start:
        yield start(tmp_path_factory.mktemp("repository"), "--workers", 1, "--backend", "cpu")


@pytest.fixture
def m(own_server, tmp_path):
    return Subject(own_server, tmp_path.name)


def triton_fields(message, prefix=""):
    for field in message.fields:
        yield prefix + field.name, field
        if field.message_type:
            yield from triton_fields(field.message_type, f"{prefix}{field.name}.")


def test_the_message_is_tritons(tmp_path):
    command = ["protoc", f"-I{ROOT}", f"-o{tmp_path / 'set'}", ROOT / "proto/model_config.proto"]
    subprocess.run(command, check=True)
    [ours] = descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file
    pool = descriptor_pool.DescriptorPool()
    pool.Add(ours)

    def layout(message):
        return {
            path: (
                field.number,
                field.type,
                field.has_presence,
                field.containing_oneof and field.containing_oneof.name,
                field.enum_type and {v.name: v.number for v in field.enum_type.values},
            )
            for path, field in triton_fields(message)
        }

    theirs = model_config_pb2.ModelConfig.DESCRIPTOR
    assert layout(pool.FindMessageTypeByName("inference.ModelConfig")) == layout(theirs)


BATCHED_CLASSIFIER = """# Les scores, déjà triés
name: "NAME"
platform: "onnxruntime_onnx"
max_batch_size : 4
input [
  {
    name: "image"  # as in the ONNX file
    data_type: TYPE_FP32
    format: FORMAT_NCHW
    dims: [ 3, 4, 4 ]
  }
]
output [
  { name: "mean", data_type: TYPE_FP32, dims: 1, reshape: { shape: [ ] } },
  {
    name: 'scores'
    data_type: TYPE_FP32
    dims: [ 5 ]
    reshape { shape: [ 5, 1, 1 ] }
    label_filename: "classes.txt"
  }
]
instance_group [ { count: 2 kind: KIND_CPU } ]
parameters [ ]
"""
CLASSES = ["cat", "dog", "great auk", "émeu", "eel"]


@pytest.mark.parametrize(("start", "line_end"), [("", "\n"), ("\ufeff", " \t\r\n")])
def test_a_batched_classifier(m, start, line_end):
    def saved(text):
        return start + text.replace("\n", line_end)

    m.load(
        saved(BATCHED_CLASSIFIER), classifier(), {"classes.txt": saved("\n".join([*CLASSES, ""]))}
    )
    assert m.shapes() == [("image", [-1, 3, 4, 4]), ("mean", [-1, 1]), ("scores", [-1, 5])]
    assert m.warnings == ""
    image = normal(4, 3, 4, 4)
    scores, mean = reference(classifier(), image=image)
    result = m.infer(image=image)
    networks.assert_close(result.as_numpy("scores"), scores.reshape(4, 5))
    networks.assert_close(result.as_numpy("mean"), mean.reshape(4, 1))
    best = [row[0].decode().split(":")[2] for row in m.top_class("scores", image=image)]
    assert best == [CLASSES[row.argmax()] for row in scores]
    assert m.top_class("mean", image=image)[0, 0].count(b":") == 1
    assert "batch-size must be <= 4" in m.rejection(image=normal(5, 3, 4, 4))
    assert "got [3,4,4]" in m.rejection(image=normal(3, 4, 4))


def test_a_fixed_batch_is_reshaped_away_and_unlisted_outputs_are_hidden(m):
    config = """backend: "onnxruntime" max_batch_size: 0
      input { name: "image" data_type: TYPE_FP32 dims: [3, 4, 4] reshape { shape: [1, 3, 4, 4] } }
      output { name: "scores" data_type: TYPE_FP32 dims: [5] reshape { shape: [1, 5, 1, 1] } }"""
    m.load(config, classifier(batch=1), {"labels.txt": "\n".join(CLASSES)})
    image = normal(3, 4, 4)
    scores, _ = reference(classifier(batch=1), image=image[None])
    result = m.infer(image=image)
    assert [output.name for output in result.get_response().outputs] == ["scores"]
    networks.assert_close(result.as_numpy("scores"), scores.ravel())
    [best] = m.top_class("scores", image=image)
    assert best.decode().endswith(f":{scores.argmax()}:{CLASSES[scores.argmax()]}")
    with pytest.raises(InferenceServerException, match="no output 'mean'"):
        m.top_class("mean", image=image)


def test_a_batch_of_one_suits_a_fixed_model(m):
    m.load("max_batch_size: 1", networks.scale(2, shape=(1, 4)))
    assert m.top_class("y", x=normal(1, 4)).shape == (1, 1)


def test_inputs_keep_the_configs_order_and_share_a_batch_size(m):
    config = """max_batch_size: 8
      input [ { name: "b" dims: [ 3 ] }, { name: "a" dims: [ 3 ] } ]"""
    m.load(config, difference(["i", "n"], ["j", "n"], [None, "n"]))
    assert m.shapes() == [("b", [-1, 3]), ("a", [-1, 3]), ("y", [-1, -1])]
    a, b = normal(2, 3), normal(2, 3)
    np.testing.assert_array_equal(m.infer(a=a, b=b).as_numpy("y"), a - b)
    assert "'a' has batch size 2, but input 'b' has 1" in m.rejection(a=a, b=b[:1])
    assert "got [2,4]" in m.rejection(a=normal(2, 4), b=normal(2, 4))


def test_free_axes_pass_through_a_reshape(m):
    config = """max_batch_size: 8
      input { name: "x" dims: [ -1, 6, -1 ] reshape { shape: [ -1, 2, 3, -1 ] } }
      output { name: "y" dims: [ 1, -1, 3, 2, -1 ] reshape { shape: [ -1, 2, 3, -1 ] } }"""
    m.load(config, networks.scale(2, shape=("batch", "i", 2, 3, "j")))
    x = normal(2, 5, 6, 7)
    np.testing.assert_array_equal(m.infer(x=x).as_numpy("y"), 2 * x.reshape(2, 1, 5, 3, 2, 7))


def test_an_output_that_cannot_be_reshaped_is_an_error(m):
    config = 'max_batch_size: 2 output { name: "y" dims: [ 2, 2 ] reshape { shape: [ 4 ] } }'
    m.load(config, networks.scale(2, shape=("batch", "n")))
    assert m.infer(x=normal(1, 4)).as_numpy("y").shape == (1, 2, 2)
    assert "output 'y': the config reshapes it from [-1,4]" in m.rejection(x=normal(1, 3))


@pytest.mark.parametrize("reshape", ["", "reshape { shape: [ ] }"])
def test_scalars_travel_as_one_element(m, reshape):
    config = f'input {{ name: "x" dims: 1 {reshape} }} output {{ name: "y" dims: 1 {reshape} }}'
    m.load(config, networks.scale(2, shape=()))
    assert m.infer(x=np.float32([3])).as_numpy("y").tolist() == [6]


def test_a_rank_that_the_model_leaves_open(m):
    model = networks.identity(None, dtype="int64")
    assert "input 'x': the model does not give its shape" in m.refusal("max_batch_size: 2", model)
    m.load('max_batch_size: 2 input { name: "x" data_type: TYPE_INT64 dims: 1 }', model)
    x = np.int64([[1], [2]])
    np.testing.assert_array_equal(m.infer(x=x).as_numpy("y"), x)


def test_whole_shapes_have_no_batch_axis(m):
    m.load('input { name: "x" dims: [ -1, 4 ] } output { name: "y" dims: [ -1, 4 ] }')
    assert m.config.max_batch_size == 0
    assert m.top_class("y", x=normal(2000, 4)).shape == (1,)


def test_missing_tensors_are_filled_in(m):
    m.load("max_batch_size: 2", classifier())
    assert json_format.MessageToDict(m.config, preserving_proto_field_name=True) == {
        "name": m.name,
        "platform": "onnxruntime_onnx",
        "backend": "onnxruntime",
        "default_model_filename": "model.onnx",
        "version_policy": {"latest": {"num_versions": 1}},
        "max_batch_size": 2,
        "input": [
            {"name": "image", "data_type": "TYPE_FP32", "format": "FORMAT_NCHW", "dims": [*"344"]}
        ],
        "output": [
            {"name": "scores", "data_type": "TYPE_FP32", "dims": [*"511"]},
            {"name": "mean", "data_type": "TYPE_FP32", "dims": ["1"], "reshape": {}},
        ],
    }
    assert m.infer(image=normal(2, 3, 4, 4)).as_numpy("mean").shape == (2, 1)


@pytest.mark.parametrize("config", [None, "# Nothing yet.", 'output { name: "y" dims: [ 4 ] }'])
def test_without_max_batch_size_any_batch_is_served(m, config):
    m.load(config)
    assert (m.config.max_batch_size, m.config.input[0].dims) == (1024, [4])
    assert m.top_class("y", x=normal(2000, 4)).shape == (2000, 1)


def test_inputs_with_no_axis_but_the_batch_are_reported_whole(m):
    m.load(None, networks.sum_and_difference())
    assert (m.config.max_batch_size, m.config.input[0].dims) == (0, [-1])


def test_metadata_lists_the_served_versions(m):
    m.load("version_policy { all { } }", DOUBLE, {"3/model.onnx": DOUBLE})
    metadata = m.client.get_model_metadata(m.name)
    assert (metadata.versions, metadata.platform) == (["1", "3"], "onnxruntime_onnx")
    assert m.client.get_model_metadata(m.name, "1").versions == ["1"]


def test_a_reported_config_loads_again_as_json(m):
    m.load(BATCHED_CLASSIFIER, classifier(), {"classes.txt": "\n".join(CLASSES)})
    config = m.config
    config.max_batch_size = 6
    config.parameters["note"].string_value = 'é "quoted"\n\\'
    text = json_format.MessageToJson(config, preserving_proto_field_name=True)
    m.client.load_model(m.name, config=text)
    assert m.config == config
    assert m.infer(image=normal(6, 3, 4, 4)).as_numpy("scores").shape == (6, 5)
    with pytest.raises(InferenceServerException, match="inputs"):
        m.client.load_model(m.name, config='{"inputs": []}')


def test_optional_inputs(m):
    model = onnx.load_from_string(DOUBLE)
    model.graph.input.append(port("factor", []))
    config = """input [ { name: "x" optional: true }, { name: "factor" optional: true } ]"""
    m.load(config, model.SerializeToString())
    x = normal(1, 4)
    np.testing.assert_array_equal(m.infer(x=x).as_numpy("y"), 2 * x)
    assert [(i.name, i.optional) for i in m.config.input] == [("x", False)]
    assert "input 'x' is optional, but the model has no default" in m.warnings
    assert "input 'factor' is optional, but" in m.warnings
    assert "unknown input 'factor'" in m.rejection(x=x, factor=np.float32([3]))


def test_settings_of_other_runtimes_warn(m):
    m.load("""
      instance_group [ { count: 1, kind: KIND_GPU, gpus: [ 0, 1 ], host_policy: "numa" } ]
      optimization { graph: { level: -1 } execution_accelerators {
        gpu_execution_accelerator : [ { name : "tensorrt"
          parameters { key: "precision_mode" value: "FP16" } } ] } }
      parameters { key: "intra_op_thread_count" value: { string_value: "1" } }
      parameters: { key: "sennit.winograd" value: { string_value: "false" } }
      cc_model_filenames [ { key: "7.5" value: "turing.onnx" } ]
      model_transaction_policy { decoupled: False }""")
    x = normal(1, 4)
    np.testing.assert_array_equal(m.infer(x=x).as_numpy("y"), 2 * x)
    assert "asks for KIND_GPU, but the model runs on the CPU" in m.warnings
    assert m.warnings.endswith(
        "no effect here: accelerator 'tensorrt', cc_model_filenames, instance_group.host_policy, "
        "optimization.graph, parameter 'intra_op_thread_count'"
    )
    echoed = {key: value.string_value for key, value in m.config.parameters.items()}
    assert echoed == {"intra_op_thread_count": "1", "sennit.winograd": "false"}


def test_the_model_may_have_another_name_or_be_a_folder(m):
    def factor():
        return m.infer(x=np.ones((1, 4), np.float32)).as_numpy("y")[0, 0]

    m.load('default_model_filename: "net.onnx"', None, {"1/net.onnx": networks.scale(3)})
    assert factor() == 3
    file = m.folder / "1/model.onnx/model.onnx"
    file.parent.mkdir()
    model = onnx.load_from_string(networks.scale(5))
    onnx.save(model, file, save_as_external_data=True, location="weights", size_threshold=0)
    m.load('name: "NAME"', None)
    assert factor() == 5


@pytest.mark.parametrize(
    "template", ['default_model_filename: "{}"', 'output {{ name: "y" label_filename: "{}" }}']
)
def test_paths_stay_in_the_models_folder(m, template):
    outside = m.folder.with_suffix(".onnx")
    outside.write_bytes(DOUBLE)
    for path in [outside, f"../{outside.name}", f"../../{outside.name}", r"model.onnx\0x"]:
        assert "must be a path inside the model's folder" in m.refusal(template.format(path))


def test_a_python_model_is_refused_by_its_file(m):
    assert "needs the Python backend" in m.refusal(None, None, {"1/model.py": "pass"})


def own(key, value):
    return f'parameters {{ key: "{key}" value {{ string_value: "{value}" }} }}'


REFUSALS = {
    'backend: "python"': 'backend "python" is not supported',
    'platform: "tensorrt_plan"': 'platform "tensorrt_plan" is not supported',
    'runtime: "model.py"': 'runtime "model.py" is not supported',
    'platform: "ensemble"': "ensemble_scheduling",
    "sequence_batching { control_input [ { control [ { fp32_false_true: [ 0, 1.0f ] } ] } ] }": (
        "sequence_batching is not supported"
    ),
    "model_transaction_policy { decoupled: true }": "decoupled is not supported",
    'batch_input [ { target_name: "n" } ]': "batch_input is not supported",
    'batch_output [ { target_name: "y" } ]': "batch_output is not supported",
    'model_operations { op_library_filename: "a.so" }': "model_operations is not supported",
    'model_repository_agents { agents { name: "checksum" } }': "model_repository_agents is not",
    'input { name: "x" allow_ragged_batch: true }': "input 'x': allow_ragged_batch is not",
    'input { name: "x" is_non_linear_format_io: true }': "is_non_linear_format_io is not",
    'output { name: "y" is_shape_tensor: true }': "output 'y': is_shape_tensor is not",
    'name: "other"': 'write name: "NAME"',
    "max_batch_size: -1": "max_batch_size must be 0 or more",
    "\n\nmax_batchsize: 8": 'line 3, column 14: Message type "inference.ModelConfig" has no field',
    "input { data_type: FP32 }": '"FP32"',
    "\noutput [ }": "config.pbtxt: line 2",
    'name: "caf\\351"': "is not UTF-8",
    "max_batch_size: 8".encode("utf-16"): "is UTF-16; save it as UTF-8",
    'input { name: "X" }': "the model has no input 'X'; it has 'x'",
    'output [ { name: "y" }, { name: "y" } ]': "output 'y' is listed twice",
    'output { name: "y" label_filename: "lost.txt" }': '"lost.txt" is not in the model\'s folder',
    'default_model_filename: "lost.onnx"': "has no lost.onnx",
    'input { name: "x" dims: [ -2, 4 ] }': "write -1 for an axis of any size",
    'input { name: "x" dims: [ 4294967296, 4294967296 ] }': "input 'x': dims: ",
    'input { name: "x" reshape { shape: 4 } }': "reshape needs dims",
    'input { name: "x" dims: 5 reshape { shape: 4 } }': "dims [ 5 ] cannot be reshaped to [ 4 ]",
    'input { name: "x" dims: [ -1, 4 ] reshape { shape: [ 4, -1 ] } }': "cannot be reshaped",
    own("sennit.winograd", "maybe"): "'sennit.winograd': expected true or false, got 'maybe'",
    own("sennit.precision", "f8"): "unknown precision 'f8'",
    own("sennit.disabled_passes", "fuse_residual, fuse_all"): "unknown pass 'fuse_all'",
    own("Sennit.backend", "cpu"): "'Sennit.backend': expected sennit.precision",
    own("sennit.winnograd", "false"): "expected sennit.precision, sennit.winograd",
}


@pytest.mark.parametrize(("config", "complaint"), REFUSALS.items(), ids=range(len(REFUSALS)))
def test_refusals(m, config, complaint):
    assert complaint.replace("NAME", m.name) in m.refusal(config)


@pytest.mark.parametrize(
    ("shape", "config", "mistake", "complaint", "advice"),
    [
        (
            ("batch", 4),
            'max_batch_size: 8 input { name: "x" %s }',
            "dims: [ -1, 4 ]",
            "input 'x': the config gives shape [-1,-1,4], with the batch axis that max_batch_size "
            "adds, but the model has [batch,4]",
            "dims: [ 4 ]",
        ),
        (
            ("batch", 4),
            'input { name: "x" dims: [ -1, 4 ] } output { name: "y" %s }',
            "dims: [ 4 ]",
            "output 'y': the config gives shape [4], but the model has [batch,4]",
            "dims: [ -1, 4 ]",
        ),
        (
            ("batch",),
            'max_batch_size: 8 output { name: "y" %s }',
            "dims: [ 1 ]",
            "but the model has [batch]",
            "dims: [ 1 ] reshape { shape: [ ] }",
        ),
        (
            (1, 4),
            'input { name: "x" dims: [ 2, 2 ] %s }',
            "reshape { shape: [ 4 ] }",
            "the config gives shape [4], but the model has [1,4]",
            "reshape { shape: [ 1, 4 ] }",
        ),
        (
            (1, 4),
            "%s",
            "max_batch_size: 8",
            "input 'x': max_batch_size 8 needs a first axis of any size, but the model has shape",
            "max_batch_size: 0",
        ),
        (
            (1, 4),
            'input { name: "x" %s }',
            "data_type: TYPE_FP16",
            "input 'x': the config gives TYPE_FP16, but the model has TYPE_FP32",
            "data_type: TYPE_FP32",
        ),
    ],
)
def test_a_mismatch_says_what_to_write(m, shape, config, mistake, complaint, advice):
    message = m.refusal(config % mistake, networks.scale(2, shape))
    assert complaint in message
    assert f"; write {advice}" in message
    m.load(config % advice, networks.scale(2, shape))
    assert m.client.is_model_ready(m.name)


def test_the_manual_lists_every_field():
    manual = (ROOT / "docs/configuration.md").read_text()
    named = {part for text in re.findall(r"`([\w.]+)`", manual) for part in text.split(".")}
    config = model_config_pb2.ModelConfig.DESCRIPTOR
    parts = [config.fields_by_name[n].message_type for n in ["input", "output", "instance_group"]]
    assert {field.name for message in [config, *parts] for field in message.fields} <= named
