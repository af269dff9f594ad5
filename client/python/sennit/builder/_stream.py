"""What layers see while a network is built: the current tensor, and ways to add nodes."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral

from sennit._errors import InvalidArgumentError
from sennit._tensors import Array
from sennit.builder._graph import ANY_SIZE, VISION_DOMAIN, Attribute, Graph, Node, Shape, Value

_MAX_EXTENT = 2**31 - 1


class Stream:
    def __init__(self) -> None:
        self.graph = Graph()
        # One tensor, or the parts of a Split or of a vision operator's result.
        self.parts: list[Value] = []
        self.target = "any"
        self.scope = ""
        self._layer = ""
        self._layers: set[str] = set()
        self._kinds: Counter[str] = Counter()

    @contextlib.contextmanager
    def layer(self, kind: str, name: str) -> Iterator[None]:
        """Names the nodes added, and the errors raised, within."""
        self._kinds[kind] += 1
        name = self.scope + (name or f"{kind}_{self._kinds[kind]}")
        if name in self._layers:
            raise InvalidArgumentError(f"two layers are named {name!r}")
        self._layers.add(name)
        enclosing, self._layer = self._layer, name
        with errors_of(f"layer {name!r}"):
            yield
        self._layer = enclosing

    @property
    def all_parts(self) -> list[Value]:
        if not self.parts:
            raise InvalidArgumentError("a network must start with an Input")
        return self.parts

    @property
    def only_part(self) -> Value:
        if len(self.all_parts) > 1:
            raise InvalidArgumentError(
                f"a Split or a layer with {len(self.parts)} outputs must be followed by a Concat "
                "or an Add, or by a Select or Outputs"
            )
        return self.parts[0]

    @property
    def current(self) -> Value:
        """As the layers of a neural network take it."""
        value = self.only_part
        if value.dtype != "float32":
            raise InvalidArgumentError(
                f'expected float32, got {value.dtype}; put Vision("Normalise") before this layer'
            )
        if ANY_SIZE in value.shape:
            raise InvalidArgumentError(f"expected fixed extents, got {value.shape}")
        return value

    def image_shape(self) -> Shape:
        shape = self.current.shape
        if len(shape) != 3:
            raise InvalidArgumentError(
                f"expected (channels, height, width) after the batch axis, got {shape}"
            )
        return shape

    def constant(self, role: str, array: Array) -> Value:
        value = Value(f"{self._layer}.{role}", array.shape, array.dtype.name)
        self.graph.constants[value] = array
        return value

    def add_node(
        self,
        op_type: str,
        inputs: Sequence[Value],
        shape: Shape | list[Shape],
        attributes: Mapping[str, Attribute] | None = None,
        role: str = "",
    ) -> None:
        """The node's output becomes current. With a list of shapes it has an output for each."""
        name = f"{self._layer}.{role}" if role else self._layer
        self.parts = [Value(name, each) for each in (shape if isinstance(shape, list) else [shape])]
        node = Node(name, op_type, inputs, self.parts, attributes or {}, self.target)
        self.graph.nodes.append(node)

    def add_vision_node(
        self,
        op_type: str,
        inputs: Sequence[Value | None],
        outputs: Sequence[tuple[Shape, str]],
        attributes: Mapping[str, Attribute],
    ) -> None:
        self.parts = [Value(self._layer, shape, dtype) for shape, dtype in outputs]
        self.graph.nodes.append(
            Node(self._layer, op_type, inputs, self.parts, attributes, self.target, VISION_DOMAIN)
        )

    def add_input(self, name: str, shape: Shape, dtype: str = "float32") -> None:
        self._check_port_name(name)
        self.parts = [Value(name, shape, dtype)]
        self.graph.inputs[name] = self.only_part

    def add_output(self, name: str, value: Value) -> None:
        self._check_port_name(name)
        if value in (self.graph.inputs | self.graph.outputs).values():
            # A value of ONNX has one name.
            source, value = value, replace(value)
            copy = Node(f"{self._layer}.{name}", "Identity", [source], [value], {}, self.target)
            self.graph.nodes.append(copy)
        self.graph.outputs[name] = value

    def _check_port_name(self, name: str) -> None:
        if not isinstance(name, str) or not name:
            raise InvalidArgumentError("an input or output needs a name")
        if name in self.graph.inputs or name in self.graph.outputs:
            raise InvalidArgumentError(f"two inputs or outputs are named {name!r}")


@contextlib.contextmanager
def errors_of(subject: str) -> Iterator[None]:
    """Says what a bad argument belongs to, long after the line that gave it."""
    try:
        yield
    except (ValueError, TypeError, EOFError, OSError) as error:
        raise InvalidArgumentError(f"{subject}: {error}") from None


def checked(option: str, value: object, low: int = 1, high: int = _MAX_EXTENT) -> int:
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InvalidArgumentError(f"expected {option} from {low} to {high}, got {value!r}")
    return int(value)
