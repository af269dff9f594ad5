"""The limits on a model and on one run of it. Passing one fails that model or request alone."""

import numpy as np
import onnx
import pytest
from cluster import remote_workers, served_by
from conftest import servers
from harness import sennit
from onnx import numpy_helper
from tritonclient.utils import InferenceServerException

MIB = 1 << 20
TRIPS = 100
LIMITS = ["--max-model-size", MIB, "--max-graph-nodes", 50, "--max-graph-depth", 3]
LIMITS += ["--max-loop-trips", TRIPS, "--max-request-memory", 8 * MIB]


def parse(text):
    return onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17, "my": 1]>' + text)


def loop(trips, state, body, result="y"):
    """`body` makes `next` from `last`, both with the result's name as a suffix."""
    return f"""{result} = Loop({trips}, "", {state}) <body = body (
        int64 i{result}, bool go{result}, float[?] last{result}
    ) => (bool go{result}, float[?] next{result}) {{ {body} }}>"""


def looping(body):
    return f"m (int64[1] n, float[?] x) => (float[?] y) {{ {loop('n', 'x', body)} }}"


def negations(count, first="x", last="y"):
    names = [first, *(f"{last}{i}" for i in range(count - 1)), last]
    return "\n".join(f"{names[i + 1]} = Neg({names[i]})" for i in range(count))


def branches(depth, result="y", nodes=1):
    if depth == 0:
        return negations(nodes, last=result)
    inner, other = f"t{depth}", f"e{depth}"
    return f"""{result} = If(c) <
        then_branch = a () => (float[1] {inner}) {{ {branches(depth - 1, inner, nodes)} }},
        else_branch = b () => (float[1] {other}) {{ {other} = Abs(x) }}>"""


def plain(body, functions=()):
    prefix = '<domain: "my", opset_import: ["": 17, "my": 1]>'
    definitions = "".join(f"\n{prefix} {function}" for function in functions)
    return parse(f"m (bool c, float[1] x) => (float[1] y) {{ {body} }}{definitions}")


def calls(depth):
    chain = [f"f{i} (a) => (b) {{ b = my.f{i + 1} (a) }}" for i in range(depth - 1)]
    return plain("y = my.f0 (x)", [*chain, f"f{depth - 1} (a) => (b) {{ b = Neg(a) }}"])


def weighted(size):
    model = plain("s = ReduceSum(w)  y = Add(x, s)")
    model.graph.initializer.append(numpy_helper.from_array(np.ones(size // 4, np.float32), "w"))
    return model


def sparse(size):
    model = plain("s = ReduceSum(w)  y = Add(x, s)")
    parts = numpy_helper.from_array(np.float32([1]), "w"), numpy_helper.from_array(np.int64([0]))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(*parts, [size // 4]))
    return model


WITHIN = {
    "size": weighted(MIB - 1024),
    "nodes": plain(negations(50)),
    "depth": plain(branches(3)),
    "call_depth": calls(3),
}
PAST = {
    "big": (weighted(MIB + 4), "--max-model-size"),
    "big_external": (weighted(MIB), "--max-model-size"),
    "big_sparse": (sparse(1 << 40), "--max-model-size"),
    "long": (plain(negations(51)), "--max-graph-nodes"),
    "long_branch": (plain(branches(1, nodes=49)), "--max-graph-nodes"),
    "long_calls": (
        plain("t = my.f (x)  y = my.f (t)", [f"f (a) => (b) {{ {negations(30, 'a', 'b')} }}"]),
        "--max-graph-nodes",
    ),
    "deep": (plain(branches(4)), "--max-graph-depth"),
    "deep_calls": (calls(4), "--max-graph-depth"),
}

# Each takes `n` and `x`.
RUNNABLE = {
    "loop": looping("nexty = Neg(lasty)"),
    "nested": looping(loop("n", "lasty", "nextnexty = Neg(lastnexty)", "nexty")),
    "scan": """m (int64[1] n, float[?] x) => (float[?] y) { t = Expand(x, n)
        y = Scan(t) <num_scan_inputs = 1, body = b (float a) => (float r) { r = Neg(a) }> }""",
    "output": "m (int64[1] n, float[?] x) => (float[?] y) { y = Expand(x, n) }",
    "arena": """m (int64[1] n, float[?] x) => (float[?] y) {
        a = Expand(x, n)  b = Sin(a)  c = Cos(a)  d = Mul(b, c)  e = Add(d, a)
        y = ReduceMax(e) }""",
    "nonzero": """m (int64[1] n, float[?] x) => (float[?] y)
        <int64[7] axes = {0, 1, 2, 3, 4, 5, 6}> {
        a = Expand(x, n)  b = Unsqueeze(a, axes)  c = NonZero(b)  s = Shape(c)
        y = Cast <to = 1> (s) }""",
    "doubling": looping("nexty = Concat <axis = 0> (lasty, lasty)"),
    "stacking": """m (int64[1] n, float[?] x) => (float[?, ?] y) <int64[1] size = {65536}> {
        row = Expand(x, size)
        y = Loop(n, "") <body = b (int64 i, bool go) => (bool go, float[?] r) {
            r = Identity(row) }> }""",
    "churning": f"""m (int64[1] n, float[?] x) => (float[?] y) <int64[1] size = {{262144}}> {{
        row = Expand(x, size)  {loop("n", "row", "nexty = Neg(lasty)")} }}""",
}


def store(repository, name, model):
    folder = repository / name / "1"
    folder.mkdir(parents=True)
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    onnx.save(copy, folder / "model.onnx", save_as_external_data=name.endswith("external"))


@pytest.fixture(scope="module", params=["local", "remote"])
def limited(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    for name, text in RUNNABLE.items():
        store(folder, name, parse(text))
    with servers(tmp_path_factory) as serve, remote_workers(tmp_path_factory) as remote_worker:
        if request.param == "local":
            server = serve(folder, *LIMITS, "--workers", 1, "--backend", "cpu")
            server.worker_pid = lambda: server.workers()[0]["pid"]
        else:
            worker = remote_worker("--backend", "cpu")
            server = serve(folder, *LIMITS, *served_by(worker))
            server.worker_pid = worker.child_pid
        yield server


def run(server, model, n):
    return server.infer(model, n=np.int64([n]), x=np.float32([1]))


@pytest.mark.parametrize(
    ("model", "within", "shape", "past", "flag"),
    [
        ("loop", TRIPS, (1,), TRIPS + 1, "--max-loop-trips"),
        ("loop", TRIPS, (1,), 2**63 - 1, "--max-loop-trips"),
        # 9 + 81 trips, then 10 + 100.
        ("nested", 9, (1,), 10, "--max-loop-trips"),
        ("scan", TRIPS, (TRIPS,), TRIPS + 1, "--max-loop-trips"),
        ("output", MIB, (MIB,), 2 * MIB + 1, "--max-request-memory"),
        ("output", 4, (4,), 1 << 39, "--max-request-memory"),
        # No one tensor is past the limit.
        ("arena", 1000, (1,), MIB + 1000, "--max-request-memory"),
        ("nonzero", 1000, (2,), MIB // 4, "--max-request-memory"),
        ("doubling", 10, (1024,), 60, "--max-request-memory"),
        ("stacking", 4, (4, 65536), 40, "--max-request-memory"),
        # What a trip frees counts no longer.
        ("churning", TRIPS, (262144,), TRIPS + 1, "--max-loop-trips"),
    ],
)
def test_a_request_past_a_limit_fails_alone(limited, model, within, shape, past, flag):
    pid = limited.worker_pid()
    with pytest.raises(InferenceServerException, match=flag) as refusal:
        run(limited, model, past)
    assert refusal.value.status() == "StatusCode.RESOURCE_EXHAUSTED"
    assert run(limited, model, within).shape == shape
    assert limited.worker_pid() == pid


def test_a_model_past_a_limit_fails_alone_even_if_it_is_cached(serve, repository, tmp_path):
    for name, model in (WITHIN | {name: model for name, (model, _) in PAST.items()}).items():
        store(repository, name, model)
    flags = ["--workers", 1, "--backend", "cpu", "--cache-dir", tmp_path / "cache"]
    generous = serve(repository, *flags)
    assert [name for name in PAST if not generous.client.is_model_ready(name)] == ["big_sparse"]
    generous.kill()

    server = serve(repository, *flags, *LIMITS)
    index = server.client.get_model_repository_index().models
    assert {model.name for model in index if model.state == "READY"} == set(WITHIN)
    reasons = {model.name: model.reason for model in index}
    for name, (_, flag) in PAST.items():
        assert flag in reasons[name], name


def test_nesting_past_what_parsers_usually_take_names_the_limit(tmp_path):
    model = plain("y = Neg(x)")
    graph = model.graph
    for _ in range(90):
        graph = graph.node.add(op_type="If").attribute.add(name="then_branch").g
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    assert "--max-graph-depth" in sennit("run", tmp_path / "m.onnx", status=1).stderr


def test_external_data_serves_from_a_volume_of_links_and_no_further(serve, repository, tmp_path):
    """Kubernetes links each file, through `..data`, to a folder that it swaps."""
    for name in ["volume_external", "escape_external"]:
        store(tmp_path / "source", name, weighted(4096))
        folder = repository / name / "1"
        folder.mkdir(parents=True)
        (tmp_path / "source" / name / "1").rename(folder / "..2026_01_01")
        (folder / "..data").symlink_to("..2026_01_01")
        for file in (folder / "..data").iterdir():
            (folder / file.name).symlink_to(f"..data/{file.name}")
    [weights] = (file for file in (folder / "..data").iterdir() if file.name != "model.onnx")
    weights.symlink_to(weights.rename(tmp_path / "secret"))

    server = serve(repository, "--workers", 1, "--backend", "cpu")
    assert server.infer("volume_external", c=np.array(True), x=np.float32([1])) == [1025]
    reasons = {m.name: m.reason for m in server.client.get_model_repository_index().models}
    assert "outside the model's folder" in reasons["escape_external"]
