"""What the passes leave of small graphs, which must still give ONNX Runtime's numbers."""

import re

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from runner import assert_close, oracle

CONV, MATMUL = "ai.sennit.FusedConv", "ai.sennit.FusedMatMul"
FREE = "N,4,H,W"
OPEN, CLOSE = "Transpose<perm=[0,2,3,1]>", "Transpose<perm=[0,3,1,2]>"
PAD = "p=Pad(x,[0,0,1,0,0,0,0,1]) "
POOL = "kernel_shape=[3,3],strides=[2,2]"


@pytest.fixture
def optimised(engine):
    """Takes nodes in ONNX's text form, and returns the operators that are left.

    The input is x, and the outputs are y and z. An operand may be a literal, or w4x3 for weights.
    """

    def run(text, dims="4,4,4,4"):
        numbers = np.random.default_rng(0)
        constants = {}

        def literal(match):
            name = f"c{len(constants)}"
            value = np.array(eval(match[0], {"inf": np.inf}))
            constants[name] = value.astype(np.float32) if value.dtype.kind == "f" else value
            return name

        def operands(match):
            return re.sub(r"\[.*?\]|-inf|(?<!\w)-?\d[\d.]*", literal, match[0])

        text = re.sub(r"\(.*?\)", operands, text)
        for name in sorted(set(re.findall(r"\bw[\dx]+", text))):
            constants[name] = numbers.standard_normal([*map(int, name[1:].split("x"))], np.float32)
        outputs = "y, z" if re.search(r"\bz\b", text) else "y"
        model = onnx.parser.parse_model(
            f'<ir_version: 9, opset_import: ["": 20]> g (float[{dims}] x) => ({outputs}) {{{text}}}'
        )
        model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
        operators = engine.load(model)
        session = oracle(model)
        for free in (5, 8):
            shape = [int(dim) if dim.isdigit() else free for dim in dims.split(",")]
            feeds = {"x": numbers.standard_normal(shape, np.float32)}
            assert_close(engine.run(feeds), session.run(None, feeds), atol=1e-4)
        return " ".join(operators)

    return run


def test_dead_nodes(optimised):
    assert optimised("a=Exp(x) b=Neg(a) y=Relu(x)") == "Relu"


def test_duplicates(optimised):
    assert optimised("a=Mul(x,2.) b=Mul(x,2.) c=Sin(a) d=Sin(b) y=Add(c,d)") == "Mul Sin Add"
    assert optimised("y=Sin(x) z=Sin(x)") == "Sin"
    assert optimised("y=Mul(x,2.) z=Mul(x,3.)") == "Mul Mul"
    assert optimised("y=Sub(x,2.) z=Sub(2.,x)") == "Sub Sub"
    assert optimised("y=Softmax<axis=1>(x) z=Softmax<axis=2>(x)") == "Softmax Softmax"
    assert optimised("y,a=Split<num_outputs=2>(x) z,b,c,d=Split<num_outputs=4>(x)") == "Split Split"


@pytest.mark.parametrize(
    ("node", "left"),
    [
        ("Cast<to=1>(x)", ""),
        ("Cast<to=11>(x)", "Cast"),
        ("Transpose<perm=[0,1,2,3]>(x)", ""),
        ("Transpose<perm=[0,1,3,2]>(x)", "Transpose"),
        ("Transpose(x)", "Transpose"),
        ("Slice(x,[0],[9],[1])", ""),
        ("Slice(x,[-1],[-9],[1],[-1])", "Slice"),
        ("Pad(x,[0,0,0,0,0,0,0,0])", ""),
        ("Pad(x,[0,0,0,1,0,0,0,-1])", "Pad"),
        ("Concat<axis=1>(x)", ""),
        ("Expand(x,[4,1])", ""),
        ("Expand(x,[1,1,1,1,1])", "Expand"),
    ],
)
def test_no_ops(optimised, node, left):
    assert optimised(f"y={node}") == left


def test_slice_of_a_free_axis(optimised):
    assert optimised("y=Slice(x,[0],[9223372036854775807])", FREE) == ""
    assert optimised("y=Slice(x,[0],[6])", FREE) == "Slice"


def test_consecutive_transposes(optimised):
    assert optimised(f"a={OPEN}(x) y={CLOSE}(a)") == ""
    assert optimised(f"a={OPEN}(x) y={OPEN}(a)") == "Transpose"
    assert optimised(f"z={OPEN}(x) y={CLOSE}(z)") == "Transpose"


@pytest.mark.parametrize(
    ("between", "left"),
    [
        ("c=Add(a,w4) b=Relu(c)", "Add Relu"),
        ("c=Sin(a) d=Cos(c) b=Mul(c,d)", "Sin Cos Mul"),
        ("b=Pad(a,[0,1,2,3,0,0,1,0])", "Pad"),
        ("c=Neg(a) b=Concat<axis=-1>(a,c)", "Neg Concat"),
        (f"b,c=Split<axis=3>(a,[2,2]) z={CLOSE}(c)", "Split"),
        ("c=ReduceMax(a,[1]) b=Sub(a,c)", "ReduceMax Sub"),
        ("b=Softmax(a)", "Transpose Softmax Transpose"),
        ("b=Add(a,x)", "Transpose Add Transpose"),
        ("z=Sin(a) b=Cos(z)", "Transpose Sin Cos Transpose"),
        ("z=Add(x,w4x4) b=Mul(a,w4x4)", "Transpose Add Mul Transpose"),
    ],
)
def test_sinking_transposes(optimised, between, left):
    assert optimised(f"a={OPEN}(x) {between} y={CLOSE}(b)") == left


def test_transposes_that_do_not_cancel_stay(optimised):
    assert optimised(f"a={OPEN}(x) b=Sin(a) y={OPEN}(b)") == "Transpose Sin Transpose"
    assert optimised(f"a={OPEN}(x) y=ReduceSum<keepdims=0>(a,[1])") == "Transpose ReduceSum"


def test_reduction_undoes_a_transpose(optimised):
    assert optimised(f"a={OPEN}(x) y=ReduceSum<keepdims=0>(a,[1,2])") == "ReduceSum"
    assert optimised(f"a={OPEN}(x) y=ReduceSum(a,[1,2])") == "ReduceSum Reshape"


def test_transpose_as_reshape(optimised):
    assert optimised(f"y={OPEN}(x)", "N,4,1,1") == "Reshape"
    assert optimised(f"y={OPEN}(x)", "N,4,1,W") == "Transpose"


def test_transpose_into_a_product(optimised):
    swap = "Transpose<perm=[0,1,3,2]>"
    assert optimised(f"a={swap}(x) y=MatMul(x,a)", FREE) == MATMUL
    assert optimised(f"z={swap}(x) y=MatMul(x,z)") == "Transpose MatMul"
    assert optimised(f"a={swap}(x) y=MatMul(a,x)") == "Transpose MatMul"
    assert optimised("a=Transpose<perm=[1,0,3,2]>(x) y=MatMul(x,a)") == "Transpose MatMul"


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (PAD + "y=Conv<pads=[0,1,2,0]>(p,w3x4x3x3)", "Conv"),
        (PAD + 'y=Conv<auto_pad="VALID">(p,w3x4x3x3)', "Conv"),
        (PAD + 'y=Conv<auto_pad="SAME_UPPER">(p,w3x4x3x3)', "Pad Conv"),
        (PAD + "y=ConvTranspose(p,w4x3x3x3)", "Pad ConvTranspose"),
        ("z=Pad(x,[0,0,1,1,0,0,1,1]) y=Conv(z,w3x4x3x3)", "Pad Conv"),
        ("p=Pad(x,[0,0,1,1,0,0,1,1],1.) y=Conv(p,w3x4x3x3)", "Pad Conv"),
        ('p=Pad<mode="edge">(x,[0,0,1,1,0,0,1,1]) y=Conv(p,w3x4x3x3)', "Pad Conv"),
        ("p=Pad(x,[0,1,1,1,0,0,1,1]) y=Conv(p,w3x5x3x3)", "Pad Conv"),
        ("p=Pad(x,[0,0,-1,1,0,0,1,1]) y=Conv<pads=[1,1,1,1]>(p,w3x4x3x3)", "Pad Conv"),
        (PAD + f"y=AveragePool<{POOL}>(p)", "AveragePool"),
        (PAD + f"y=AveragePool<{POOL},pads=[1,1,1,1],count_include_pad=1>(p)", "AveragePool"),
        (PAD + f"y=AveragePool<{POOL},pads=[1,1,1,1]>(p)", "Pad AveragePool"),
        (PAD + f"y=AveragePool<{POOL},ceil_mode=1>(p)", "Pad AveragePool"),
        (PAD + "y=GlobalAveragePool(p)", "Pad GlobalAveragePool"),
        (PAD + f"y=LpPool<{POOL}>(p)", "LpPool"),
        (PAD + f"y=MaxPool<{POOL}>(p)", "Pad MaxPool"),
        (f"p=Pad(x,[0,0,1,0,0,0,0,1],-inf) y=MaxPool<{POOL}>(p)", "MaxPool"),
        (f"p=Pad(x,[0,0,1,0,0,0,0,1],-inf) y,z=MaxPool<{POOL}>(p)", "Pad MaxPool"),
        (f"r=Relu(x) p=Pad(r,[0,0,1,1,0,0,1,1]) y=MaxPool<{POOL}>(p)", "Relu MaxPool"),
        (f"r=Relu(x) p=Pad(r,[0,0,3,1,0,0,1,1]) y=MaxPool<{POOL}>(p)", "Relu Pad MaxPool"),
    ],
)
def test_pad_into_windows(optimised, text, left):
    assert optimised(text, FREE) == left


def test_residuals_of_free_size(optimised):
    halve = "a=Conv<strides=[2,2],pads=[1,1,1,1]>(x,w4x4x3x3)"
    assert optimised(f"{halve} b=Conv(a,w4x4x1x1) y=Add(a,b)", FREE) == f"Conv {CONV}"
    assert (
        optimised(f"{halve} b=Conv<strides=[2,2]>(x,w4x4x1x1) y=Add(a,b)", FREE) == f"Conv {CONV}"
    )
    # At these sizes b is one pixel, which broadcasts.
    assert (
        optimised(f"{halve} b=Conv<strides=[8,8]>(x,w4x4x1x1) y=Add(a,b)", FREE) == "Conv Conv Add"
    )


def test_symbols_survive_expand(optimised):
    text = """s=Shape<end=1>(x) t=Concat<axis=0>(s,[-1]) m=Equal(t,[-1,-1]) u=Where(m,[1,1],t)
              y=Expand(x,u)"""
    assert optimised(text, "N,L") == ""


def test_length_survives_a_position_table(optimised):
    table = "l=Shape<start=1>(x) p=Slice(w6,[0],l) "
    # A length beyond the table's is cut short, so the difference is not always zero.
    assert "Sub" in optimised(table + "s=Shape(p) y=Sub(l,s)", "N,L")
    table = table.replace("w6", "w16")
    assert optimised(table + "a=Add(x,p) s=Shape(x) y=Expand(a,s)", "N,L") == "Shape Slice Add"
