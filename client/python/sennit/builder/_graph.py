"""A graph in the making, and its ONNX form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from sennit._errors import InvalidArgumentError
from sennit._protocol import MAX_MESSAGE_BYTES, Message, OnnxModel
from sennit._tensors import Array, to_raw

Shape: TypeAlias = tuple[int, ...]
Attribute: TypeAlias = int | float | Sequence[int]

_OPSET = 21
_IR_VERSION = 10
_ONNX_FLOAT = 1
_ONNX_INT64 = 7


@dataclass(frozen=True, eq=False)
class Value:
    name: str
    """A suggestion. The names of inputs and outputs come first."""
    shape: Shape
    """Without the batch axis."""


@dataclass(frozen=True)
class Node:
    name: str
    op_type: str
    inputs: Sequence[Value]
    outputs: Sequence[Value]
    attributes: Mapping[str, Attribute]
    target: str = "any"


@dataclass
class Graph:
    inputs: dict[str, Value] = field(default_factory=dict)
    outputs: dict[str, Value] = field(default_factory=dict)
    constants: dict[Value, Array] = field(default_factory=dict)
    """Each is of float32 or int64."""
    nodes: list[Node] = field(default_factory=list)

    def to_onnx(self) -> bytes:
        if sum(array.nbytes for array in self.constants.values()) > MAX_MESSAGE_BYTES:
            raise InvalidArgumentError("the weights pass the 2 GiB that an ONNX file can hold")
        model = OnnxModel(ir_version=_IR_VERSION, producer_name="sennit")
        model.opset_import.add(domain="", version=_OPSET)
        graph = model.graph
        graph.name = "network"
        names = self._name_values()
        for ports, protos in [(self.inputs, graph.input), (self.outputs, graph.output)]:
            for name, value in ports.items():
                _write_port(protos.add(name=name), value.shape)
        for value, array in self.constants.items():
            graph.initializer.add(
                name=names[value],
                dims=array.shape,
                data_type=_ONNX_FLOAT if array.dtype == np.float32 else _ONNX_INT64,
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


def _write_port(proto: Message, shape: Shape) -> None:
    tensor = proto.type.tensor_type
    tensor.elem_type = _ONNX_FLOAT
    tensor.shape.dim.add(dim_param="batch")
    for extent in shape:
        tensor.shape.dim.add(dim_value=extent)


def _write_node(proto: Message, node: Node, names: Mapping[Value, str]) -> None:
    proto.op_type = node.op_type
    proto.input.extend(names[value] for value in node.inputs)
    proto.output.extend(names[value] for value in node.outputs)
    if node.target != "any":
        proto.metadata_props.add(key="sennit.target", value=node.target)
    for name, value in node.attributes.items():
        attribute = proto.attribute.add(name=name)
        if isinstance(value, float):
            attribute.type, attribute.f = attribute.FLOAT, value
        elif isinstance(value, Sequence):
            attribute.type = attribute.INTS
            attribute.ints.extend(value)
        else:
            attribute.type, attribute.i = attribute.INT, value
