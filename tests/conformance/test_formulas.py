"""The passes that recognise normalisations, activations and attention in plain arithmetic."""

import pytest
import test_passes

optimised = test_passes.optimised

ROWS = "N,S,8"
NORM = (
    "m=ReduceMean(x,[-1]) d=Sub(x,m) s=Pow(d,2.) v=ReduceMean(s,[-1]) e=Add(v,0.01) r=Sqrt(e) "
    "n=Div(d,r) g=Mul(n,w8) y=Add(g,w1x1x8)"
)
KERAS_NORM = (
    "m=ReduceMean(x,[2]) d=Sub(x,m) s=Mul(d,d) v=ReduceMean(s,[2]) e=Add(v,0.01) r=Sqrt(e) "
    "i=Reciprocal(r) g=Mul(i,w8) a=Mul(x,g) b=Mul(m,g) c=Sub(w1x8,b) y=Add(a,c)"
)
GELU = "a=Div(x,1.4142135) f=Erf(a) b=Add(f,1.) c=Mul(x,b) y=Mul(c,0.5)"
TANH_GELU = (
    "h=Mul(x,0.5) p=Pow(x,3.) q=Mul(p,0.044715) s=Add(x,q) a=Mul(s,0.7978846) f=Tanh(a) "
    "b=Add(f,1.) y=Mul(h,b)"
)
HARD_SWISH = "a=Add(x,3.) f=Clip(a,0.,6.) b=Mul(x,f) y=Div(b,6.)"
HEADS = "N,2,4,4"
KEYS = "k=Sin(x) v=Cos(x) t=Transpose<perm=[0,1,3,2]>(k) "
ATTENTION = KEYS + "s=MatMul(x,t) a=Div(s,2.) p=Softmax(a) y=MatMul(p,v)"
GUARD = "n=IsNaN(p) g=Where(n,0.,p) y=MatMul(g,v)"
SPLIT = "Transpose<perm=[0,2,1,3]>"
MERGE = f"o=MatMul(p,v) u={SPLIT}(o) y=Reshape(u,[0,0,8])"


def changed(text, old, new):
    assert old in text
    return text.replace(old, new)


@pytest.mark.parametrize(
    "text",
    [
        NORM,
        KERAS_NORM,
        changed(NORM, "Pow(d,2.)", "Mul(d,d)"),
        changed(NORM, "n=Div(d,r)", "i=Reciprocal(r) n=Mul(i,d)"),
        changed(NORM, "n=Div(d,r) g=Mul(n,w8) y=Add(g,w1x1x8)", "y=Div(d,r)"),
    ],
)
def test_layer_norm(optimised, text):
    assert optimised(text, ROWS) == "LayerNormalization"


def test_layer_norm_over_two_axes(optimised):
    text = changed(NORM, "[-1]", "[1,2]").replace("w8", "w3x8").replace("w1x1x8", "w1x3x8")
    assert optimised(text, "N,3,8") == "LayerNormalization"


@pytest.mark.parametrize("inverse", ["r=Sqrt(e) i=Div(1.,r)", "i=Pow(e,-0.5)"])
def test_rms_norm(optimised, inverse):
    text = f"s=Pow(x,2.) v=ReduceMean(s,[-1]) e=Add(v,0.01) {inverse} n=Mul(x,i) y=Mul(w8,n)"
    assert optimised(text, ROWS) == "RMSNormalization"


@pytest.mark.parametrize(
    "text",
    [
        *(f"{NORM} z=Neg({value})" for value in "mdsver"),
        *(f"{KERAS_NORM} z=Identity({value})" for value in "mdvgabc"),
        changed(NORM, "[-1]", "[1]"),
        changed(NORM, "(x,[-1])", "(x,[1])"),
        changed(NORM, "Pow(d,2.)", "Pow(d,4.)"),
        changed(NORM, "Sub(x,m)", "Sub(m,x)"),
        changed(NORM, "Add(v,0.01)", "Mul(v,2.)"),
        changed(KERAS_NORM, "Mul(x,g)", "Mul(d,g)"),
    ],
)
def test_not_layer_norm(optimised, text):
    assert "LayerNormalization" not in optimised(text, "N,8,8")


def test_a_mean_without_keepdims_is_not_layer_norm(optimised):
    text = changed(NORM, "ReduceMean", "ReduceMean<keepdims=0>")
    assert "Normalization" not in optimised(text, "8,8")


def test_a_scale_along_another_axis_stays_outside(optimised):
    assert optimised(changed(NORM, "w8", "w8x1"), "N,8,8") == "LayerNormalization Mul Add"


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (GELU, "Gelu"),
        ("a=Mul(0.70710678,x) f=Erf(a) b=Add(1.,f) c=Mul(0.5,b) y=Mul(c,x)", "Gelu"),
        ("a=Div(x,1.4142135) f=Erf(a) b=Mul(f,0.5) c=Add(b,0.5) y=Mul(x,c)", "Gelu"),
        (TANH_GELU, "Gelu"),
        (changed(TANH_GELU, "p=Pow(x,3.)", "o=Mul(x,x) p=Mul(x,o)"), "Gelu"),
        (HARD_SWISH, "HardSwish"),
        ("a=Add(3.,x) f=Clip(a,0.,6.) b=Div(f,6.) y=Mul(b,x)", "HardSwish"),
    ],
)
def test_activation(optimised, text, left):
    assert optimised(text) == left


@pytest.mark.parametrize(
    "text",
    [
        *(f"{form} z=Neg({value})" for form in (GELU, TANH_GELU, HARD_SWISH) for value in "afb"),
        changed(GELU, "1.4142135", "1.41"),
        changed(GELU, "0.5", "0.6"),
        changed(GELU, "c=Mul(x,b)", "n=Neg(x) c=Mul(n,b)"),
        changed(TANH_GELU, "0.044715", "0.04"),
        changed(TANH_GELU, "3.", "2."),
        changed(HARD_SWISH, "0.,6.", "0.,5."),
        changed(HARD_SWISH, "3.", "2."),
    ],
)
def test_not_an_activation(optimised, text):
    assert not {"Gelu", "HardSwish"} & set(optimised(text).split())


def test_attention(optimised):
    assert optimised(ATTENTION, HEADS) == "Sin Cos Attention"
    scaled = KEYS + "q=Mul(x,0.7) l=Mul(t,0.7) s=MatMul(q,l) p=Softmax(s) " + GUARD
    assert optimised(scaled, HEADS) == "Sin Cos Attention"
    assert optimised(changed(ATTENTION, "0,1,3,2", "0,2,1"), ROWS) == "Sin Cos Attention"


@pytest.mark.parametrize("ending", ["y=MatMul(p,v)", GUARD])
@pytest.mark.parametrize(
    "masking",
    [
        *(f"m=Reshape([0.,{low},0.,0.],[4,1]) a=Add(m,s)" for low in ("-inf", "-3e38", "-1e12")),
        "a=Add(s,[0.,-inf,0.,-1e4])",
        "c=Greater(w4x1,0.) a=Where(c,s,-inf)",
        "c=Greater(w4x1,0.) a=Where(c,[-3e38],s)",
        "c=Greater(w4x4,0.) b=Where(c,s,[-3e38]) a=Add(b,[0.,0.,-3e38,0.])",
    ],
)
def test_masked_attention_even_with_a_row_all_hidden(optimised, masking, ending):
    left = optimised(f"{KEYS} s=MatMul(x,t) {masking} p=Softmax(a) {ending}", HEADS)
    assert left.endswith("Attention")


def test_a_mask_per_row_of_the_batch_at_rank_3(optimised):
    text = changed(ATTENTION, "0,1,3,2", "0,2,1").replace("Div(s,2.)", "Add(s,x)")
    assert optimised(text, "N,4,4").endswith("Attention")


@pytest.mark.parametrize(
    "text",
    [
        *(f"{ATTENTION} z=Identity({value})" for value in "sap"),
        changed(ATTENTION, "Softmax", "Softmax<axis=2>"),
        changed(ATTENTION, "Softmax", "LogSoftmax"),
        changed(ATTENTION, "Div(s,2.)", "Mul(s,w4)"),
        changed(ATTENTION, "Div(s,2.)", "Add(s,w3x1x1x1x1)"),
        changed(ATTENTION, "a=Div(s,2.)", "c=Greater(w4x1,0.) a=Where(c,s,-10000.)"),
        changed(ATTENTION, "MatMul(p,v)", "MatMul(p,w1x2x4x4)"),
        changed(ATTENTION, "y=MatMul(p,v)", GUARD.replace("0.", "1.")),
    ],
)
def test_not_attention(optimised, text):
    assert "Attention" not in optimised(text, HEADS)


def test_heads_are_packed(optimised):
    text = (
        "a=Sin(x) b=Cos(x) c=Reshape(x,[0,0,2,4]) d=Reshape(a,[0,0,2,4]) e=Reshape(b,[0,0,2,4]) "
        f"q={SPLIT}(c) t=Transpose<perm=[0,2,3,1]>(d) v={SPLIT}(e) "
        f"s=MatMul(q,t) p=Softmax(s) {MERGE}"
    )
    assert optimised(text, ROWS) == "Sin Cos Attention"
    assert optimised(text + " z=Identity(o)", ROWS).count("Transpose") == 4


@pytest.mark.parametrize(
    "parts",
    [
        "q=Gather(b,0) k=Gather(b,1) v=Gather(b,2)",
        "c,d,e=Split<num_outputs=3>(b) q=Squeeze(c,[0]) k=Squeeze(d,[0]) v=Squeeze(e,[0])",
    ],
)
def test_heads_of_one_projection_are_packed(optimised, parts):
    text = (
        f"a=Reshape(x,[0,0,3,2,4]) b=Transpose<perm=[2,0,3,1,4]>(a) {parts} "
        f"t=Transpose<perm=[0,1,3,2]>(k) s=MatMul(q,t) p=Softmax(s) {MERGE}"
    )
    assert optimised(text, "N,S,24") == "Slice Slice Slice Attention"


FLATTENED = "a=Reshape(x,[-1,8]) g=Gemm(a,w8x8,w8) b=Reshape(g,[-1,3,8]) r=Add(b,x) y=Gelu(r)"


def test_a_tail_fuses_across_the_reshapes_around_a_gemm(optimised):
    assert optimised(FLATTENED, "2,3,8") == test_passes.MATMUL


@pytest.mark.parametrize(
    "text",
    [
        changed(FLATTENED, "[-1,3,8]) r=Add(b,x)", "[3,2,8]) r=Neg(b)"),
        changed(FLATTENED, "[-1,8]) g=Gemm(a,w8x8,w8)", "[-1,4]) g=Gemm(a,w4x4,w4)"),
    ],
)
def test_reshapes_that_regroup_rows_stay(optimised, text):
    assert optimised(text, "2,3,8").count("Reshape") == 2


def test_broadcasting_the_last_row_keeps_the_length(optimised):
    text = f"l=Slice(x,[-1],[{2**63 - 1}],[1]) d=Mul(x,l) g=MatMul(d,w8x8) y=Add(g,x)"
    assert optimised(text, ROWS) == f"Slice Mul {test_passes.MATMUL}"
    assert optimised(changed(text, f"[{2**63 - 1}]", "[9]"), ROWS).endswith("Add")
