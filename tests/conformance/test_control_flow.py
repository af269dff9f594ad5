"""Subgraphs, model-local functions and Einsum."""

import numpy as np
import pytest
from onnx import parser
from runner import RefusalError, assert_close, oracle


def parse(text):
    return parser.parse_model('<ir_version: 10, opset_import: ["": 18, "my": 1]>' + text)


NESTED = """
main (float[n] x, int64 trips) => (float[?] grown, float[?, ?] stacked) {
  yes = Constant <value = bool {1}> ()
  grown, stacked = Loop (trips, yes, x) <body = body (int64 i, bool go, float[2] state)
      => (bool again, float[?] next, float[?] row) {
    again = Identity (go)
    one = Constant <value_int = 1> ()
    late = Greater (i, one)
    next = If (late) <
      then_branch = a () => (float[?] longer) { longer = Concat <axis = 0> (state, x) },
      else_branch = b () => (float[?] same) { same = Neg (state) }>
    size = Size (state)
    scale = Cast <to = 1> (size)
    row = Mul (x, scale)
  }>
}"""


@pytest.mark.parametrize("optimise", [False, True])
def test_loop_state_outgrows_its_declared_shape(engine, optimise):
    engine.load(parse(NESTED), optimise=optimise)
    x = np.float32([1, 2])
    assert_close(
        engine.run({"x": x, "trips": np.int64(4)}), [np.tile(x, 3), np.stack([x, x, x, 2 * x]) * 2]
    )
    # Nothing proves the rank of `row`, so a stack of none has no further axes.
    assert_close(engine.run({"x": x, "trips": np.int64(0)}), [x, np.zeros(0, np.float32)])


def test_loop_of_no_trips_keeps_provable_extents(engine):
    model = parse("""
      main (float[n] x, int64 trips) => (float[?] last, float[?, ?] stacked) {
        last, stacked = Loop (trips, , x) <body = body (int64 i, bool go, float[?] state)
            => (bool again, float[?] next, float[?] row) {
          again = Identity (go)
          next = Neg (state)
          row = Abs (state)
        }>
      }""")
    x = np.float32([1, 2, 3])
    assert_close(engine(model, {"x": x, "trips": np.int64(0)}), [x, np.zeros((0, 3), np.float32)])


def test_loop_with_only_a_trip_count_can_break(engine):
    model = parse("""
      main (float x, int64 trips) => (float y) {
        y = Loop (trips, , x) <body = body (int64 i, bool go, float state)
            => (bool again, float next) {
          two = Constant <value_int = 2> ()
          again = Less (i, two)
          next = Add (state, state)
        }>
      }""")
    feeds = {"x": np.array(1, np.float32), "trips": np.array(9)}
    assert_close(engine(model, feeds), oracle(model).run(None, feeds))


GUARDED = """
main (float[2, 3] x, bool flag) => (float[?, ?] y) {
  %s
  y = If (test) <
    then_branch = a () => (float[?, ?] bad) { bad = MatMul (x, x) },
    else_branch = b () => (float[?, ?] good) { good = Neg (x) }>
}"""


def test_impossible_branch_fails_only_when_taken(engine):
    x = np.ones((2, 3), np.float32)
    engine.load(parse(GUARDED % "test = Identity (flag)"))
    assert_close(engine.run({"x": x, "flag": False}), [-x])
    with pytest.raises(RefusalError, match=r"then_branch.*MatMul"):
        engine.run({"x": x, "flag": True})


def test_constant_condition_is_inlined(engine):
    assert engine.load(parse(GUARDED % "test = Constant <value = bool {0}> ()")) == ["Neg"]


def function(text, opset=18):
    return f'<domain: "my", opset_import: ["": {opset}, "my": 1]> {text}\n'


CALLER = "main (float[2, 3] x) => (float[?, ?] y) { y = my.f0 (x) }"


def test_functions_bind_attributes_and_keep_their_opset(engine):
    model = parse(
        CALLER
        + function("f0 <slope: float = 0.5> (a) => (b) { b = my.f1 <s: float = @slope> (a) }")
        + function(
            """f1 <s, unset> (a) => (b) {
              t = LeakyRelu <alpha: float = @s> (a)
              b = ReduceSum <axes = [1], keepdims: int = @unset> (t)
            }""",
            opset=11,
        )
    )
    x = np.float32([[-2, 1, 3], [4, -6, 0]])
    assert_close(engine(model, {"x": x}), [np.float32([[3], [1]])])


DOUBLING = [f"f{i} (a) => (b) {{ t = my.f{i + 1} (a)\n b = my.f{i + 1} (t) }}" for i in range(40)]


@pytest.mark.parametrize(
    ("functions", "words"),
    [
        (["f0 (a) => (b) { b = my.f1 (a) }", "f1 (a) => (b) { b = my.f0 (a) }"], "calls itself"),
        (DOUBLING, "--max-graph-nodes"),
        (["f0 (a) => (b) { t = my.Odd (a)\n b = Odder (t) }"], r"Odder.*my\.Odd"),
    ],
)
def test_bad_functions_are_refused(engine, functions, words):
    with pytest.raises(RefusalError, match=words):
        engine.load(parse(CALLER + "".join(map(function, functions))))


@pytest.mark.parametrize(
    ("equation", "shapes", "converted"),
    [
        ("bhid,bhjd->bhij", [(2, 3, 4, 5), (2, 3, 6, 5)], True),
        ("abcd,dce->eba", [(2, 3, 4, 5), (5, 4, 6)], True),
        ("...ij,...jk", [(2, 1, 3, 4), (1, 5, 4, 2)], True),
        ("i,j->ji", [(3,), (4,)], True),
        ("ij,ij->", [(3, 2), (3, 2)], True),
        ("ij,jk->k", [(3, 2), (2, 4)], False),
        ("ii,ij->j", [(3, 3), (3, 4)], False),
        ("ij,jk,kl->li", [(3, 2), (2, 4), (4, 5)], False),
    ],
)
def test_einsum(engine, equation, shapes, converted):
    random = np.random.default_rng(0)
    feeds = {f"x{i}": random.standard_normal(s, np.float32) for i, s in enumerate(shapes)}
    inputs = ", ".join(f"float{list(x.shape)} {name}" for name, x in feeds.items())
    node = f'y = Einsum <equation = "{equation}"> ({", ".join(feeds)})'
    model = parse(f"main ({inputs}) => (float[] y) {{ {node} }}")
    expected = oracle(model).run(None, feeds)
    assert_close(engine(model, feeds, optimise=False), expected)
    assert ("Einsum" not in engine.load(model)) == converted
    assert_close(engine.run(feeds), expected)
