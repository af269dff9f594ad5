"""What exporters write, and ONNX Runtime accepts, at the edge of the specification or past it."""

import numpy as np
import pytest
from onnx import parser
from runner import RefusalError, assert_close, oracle


def parse(text):
    return parser.parse_model('<ir_version: 10, opset_import: ["": 18, "my": 1]>' + text)


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def check(engine, text, **feeds):
    model = parse(text)
    expected = oracle(model).run(None, feeds)
    for optimise in (False, True):
        assert_close(engine(model, feeds, optimise=optimise), expected)


PIECES = """
main (float[2, %s] x, int64 i) => (float[] first, float[] last, float[] chosen)
    <int64 zero = {0}, int32 back = {-1}, int64 one = {1}, int32 three = {3},
     int64[3] sizes = {2, 0, 5}> {
  pieces = SplitToSequence %s
  first = SequenceAt (pieces, zero)
  last = SequenceAt (pieces, back)
  chosen = SequenceAt (pieces, i)
}"""
SPLITS = [
    "<axis = 1> (x)",
    "<axis = -1, keepdims = 0> (x)",
    "<axis = 1, keepdims = 0> (x, one)",
    "<axis = -1> (x, three)",
    "<axis = 1> (x, sizes)",
]


@pytest.mark.parametrize("extent", ["7", "n"])
@pytest.mark.parametrize("split", SPLITS)
def test_pieces_of_a_split(engine, split, extent):
    check(engine, PIECES % (extent, split), x=ramp(2, 7), i=np.array(1))
    with pytest.raises(RefusalError, match="expected an index in"):
        engine.run({"x": ramp(2, 7), "i": np.array(7)})


def test_pieces_cross_functions_and_subgraphs(engine):
    text = """
      main (float[n, 2] x, int64 trips) => (float[] y) {
        rows = my.unbind (x)
        y = Loop (trips, ) <body = body (int64 i, bool go) => (bool again, float[2] row) {
          again = Identity (go)
          row = SequenceAt (rows, i)
        }>
      }
      <domain: "my", opset_import: ["": 18]>
      unbind (a) => (b) { b = SplitToSequence <keepdims = 0> (a) }"""
    feeds = {"x": ramp(3, 2), "trips": np.array(2)}
    assert_close(engine(parse(text), feeds), [ramp(2, 2)])


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("s = SplitToSequence (x)\n y = SequenceLength (s)", "SequenceLength.*SplitToSequence"),
        ("s = SplitToSequence (x)\n y = Identity (s)", "operator: SplitToSequence"),
        ("y = SequenceAt (x, i)", "expected the output of a SplitToSequence"),
    ],
)
def test_other_uses_of_sequences_are_refused(engine, nodes, words):
    with pytest.raises(RefusalError, match=words):
        engine.load(parse(f"main (float[2] x, int64 i) => (float[] y) {{ {nodes} }}"))


def test_one_name_for_height_and_width(engine):
    text = "main (float[n, free, free] x) => (float[] y) { y = Transpose <perm = [0, 2, 1]> (x) }"
    check(engine, text, x=ramp(1, 2, 3))


def test_blank_auto_pad(engine):
    node = 'y = MaxPool <kernel_shape = [2], auto_pad = ""> (x)'
    check(engine, f"main (float[1, 1, 3] x) => (float[] y) {{ {node} }}", x=ramp(1, 1, 3))


def test_repeated_initializer_must_be_equal(engine):
    text = "main (float[1] x) => (float[] y) <float w = {2}, float w = {%d}> { y = Add (x, w) }"
    assert_close(engine(parse(text % 2), {"x": ramp(1)}), [np.float32([2])])
    with pytest.raises(RefusalError, match="'w' is defined twice"):
        engine.load(parse(text % 3))


@pytest.mark.parametrize("pool", ["MaxPool", "AveragePool"])
def test_a_pool_that_is_taller_than_its_input(engine, pool):
    text = f"""
      main (float[1, 3, h, 6] x) => (float[] y) {{
        y = {pool} <kernel_shape = [3, 2], strides = [3, 2]> (x)
      }}"""
    check(engine, text, x=ramp(1, 3, 2, 6) - 20)


@pytest.mark.parametrize("end", [2**31 - 1, 2**63 - 1])
def test_a_backward_slice_to_the_largest_integer(engine, end):
    text = f"""
      main (float[n] x) => (float[] y)
          <int64[1] back = {{-1}}, int64[1] end = {{{end}}}, int64[1] axis = {{0}}> {{
        y = Slice (x, back, end, axis, back)
      }}"""
    check(engine, text, x=ramp(5))
