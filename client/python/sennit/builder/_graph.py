"""A graph in the making, and its ONNX form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from sennit._errors import InvalidArgumentError
from sennit._protocol import MAX_MESSAGE_BYTES, Message, OnnxModel
from sennit._tensors import Array, to_raw

Shape: TypeAlias = tuple[int, ...]
Attribute: TypeAlias = int | float | str | Sequence[int] | Sequence[float]

# In a shape: an extent that may differ from request to request.
ANY_SIZE = -1
VISION_DOMAIN = "ai.sennit.vision"

_OPSET = 21
_IR_VERSION = 10
# ONNX's numbers for NumPy's types.
ONNX_TYPES = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "uint16": 4,
    "int16": 5,
    "int32": 6,
    "int64": 7,
    "bytes": 8,
    "bool": 9,
    "float16": 10,
    "float64": 11,
    "uint32": 12,
    "uint64": 13,
}


@dataclass(frozen=True, eq=False)
class Value:
    name: str
    """A suggestion. The names of inputs and outputs come first."""
    shape: Shape
    """Without the batch axis."""
    dtype: str = "float32"


@dataclass(frozen=True)
class Node:
    name: str
    op_type: str
    inputs: Sequence[Value | None]
    outputs: Sequence[Value]
    attributes: Mapping[str, Attribute]
    target: str = "any"
    domain: str = ""


@dataclass
class Graph:
    inputs: dict[str, Value] = field(default_factory=dict)
    outputs: dict[str, Value] = field(default_factory=dict)
    constants: dict[Value, Array] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list)

    def to_onnx(self) -> bytes:
        if sum(array.nbytes for array in self.constants.values()) > MAX_MESSAGE_BYTES:
            raise InvalidArgumentError("the weights pass the 2 GiB that an ONNX file can hold")
        model = OnnxModel(ir_version=_IR_VERSION, producer_name="sennit")
        model.opset_import.add(domain="", version=_OPSET)
        if any(node.domain for node in self.nodes):
            model.opset_import.add(domain=VISION_DOMAIN, version=1)
        graph = model.graph
        graph.name = "network"
        names = self._name_values()
        for ports, protos in [(self.inputs, graph.input), (self.outputs, graph.output)]:
            for name, value in ports.items():
                _write_port(protos.add(name=name), value)
        for value, array in self.constants.items():
            graph.initializer.add(
                name=names[value],
                dims=array.shape,
                data_type=ONNX_TYPES[array.dtype.name],
                raw_data=to_raw(array)[1],
            )
        node_names: set[str] = set()
        for node in self.nodes:
            _write_node(graph.node.add(name=_claim(node.name, node_names)), node, names)
        return bytes(model.SerializeToString())

    def _name_values(self) -> dict[Value, str]:
        names = {value: name for name, value in (self.inputs | self.outputs).items()}
        taken = set(names.values())
        for value in [*self.constants, *(each for node in self.nodes for each in node.outputs)]:
            if value not in names:
                names[value] = _claim(value.name, taken)
        return names


def _claim(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _write_port(proto: Message, value: Value) -> None:
    tensor = proto.type.tensor_type
    tensor.elem_type = ONNX_TYPES[value.dtype]
    tensor.shape.dim.add(dim_param="batch")
    for extent in value.shape:
        tensor.shape.dim.add(dim_value=None if extent == ANY_SIZE else extent)


def _write_node(proto: Message, node: Node, names: Mapping[Value, str]) -> None:
    proto.op_type = node.op_type
    if node.domain:
        proto.domain = node.domain
    proto.input.extend(names[value] if value else "" for value in node.inputs)
    proto.output.extend(names[value] for value in node.outputs)
    if node.target != "any":
        proto.metadata_props.add(key="sennit.target", value=node.target)
    for name, value in node.attributes.items():
        attribute = proto.attribute.add(name=name)
        if isinstance(value, float):
            attribute.type, attribute.f = attribute.FLOAT, value
        elif isinstance(value, str):
            attribute.type, attribute.s = attribute.STRING, value.encode()
        elif isinstance(value, Sequence) and any(isinstance(each, float) for each in value):
            attribute.type = attribute.FLOATS
            attribute.floats.extend(value)
        elif isinstance(value, Sequence):
            attribute.type = attribute.INTS
            attribute.ints.extend(value)
        else:
            attribute.type, attribute.i = attribute.INT, value
