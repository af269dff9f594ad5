"""Versions, control modes, polling and readiness."""

import contextlib
import ctypes
import fcntl
import json
import os
import shutil
import signal
import time

import grpc
import networks
import numpy as np
import onnx
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from harness import TIMEOUT, sennit, tensors, wait_for
from tritonclient.utils import InferenceServerException

ONES = np.ones((1, 4), np.float32)
ONE_WORKER = ["--workers", 1, "--backend", "cpu"]
POLL = [*ONE_WORKER, "--model-control-mode", "poll", "--poll-interval", 1]
EXPLICIT = [*ONE_WORKER, "--model-control-mode", "explicit"]
BROKEN = networks.convnet()[:1000]


def factor(server, name="m", version=""):
    return server.client.infer(name, tensors(x=ONES), str(version)).as_numpy("y")[0, 0]


def rows(server, name):
    models = server.client.get_model_repository_index().models
    return [model for model in models if model.name == name]


def versions(server, name="m"):
    return [int(row.version) for row in rows(server, name) if row.state == "READY"]


def reasons(server, name="m"):
    return " ".join(row.reason for row in rows(server, name))


def store_versions(repository, name, numbers, config=None):
    """Each multiplies by its number."""
    for number in numbers:
        networks.store(repository, name, networks.scale(number), number)
    if config is not None:
        (repository / name / "config.pbtxt").write_text(config)


def store_chain(repository, name, *members):
    """An ensemble that passes `x` through each member in turn."""
    links = ["x", *(f"t{i}" for i in range(1, len(members))), "y"]
    steps = ", ".join(
        f'{{ model_name: "{member}" model_version: -1 input_map {{ key: "x" value: "{source}" }} '
        f'output_map {{ key: "y" value: "{target}" }} }}'
        for member, source, target in zip(members, links, links[1:], strict=False)
    )
    (repository / name).mkdir()
    (repository / name / "config.pbtxt").write_text(
        'platform: "ensemble"\n'
        'input { name: "x" data_type: TYPE_FP32 dims: [-1, 4] }\n'
        'output { name: "y" data_type: TYPE_FP32 dims: [-1, 4] }\n'
        f"ensemble_scheduling {{ step [ {steps} ] }}"
    )


def test_version_policies(serve, repository):
    store_versions(repository, "two", [1, 2, 10], "version_policy { latest { num_versions: 2 } }")
    store_versions(repository, "all", [1, 2, 10], "version_policy { all { } }")
    store_versions(
        repository, "m", [1, 2, 10], "version_policy { specific { versions: [1, 2, 4] } }"
    )
    store_versions(repository, "none", [1], "version_policy { specific { versions: 4 } }")
    server = serve(repository, *ONE_WORKER)
    for name, expected in {"two": [2, 10], "all": [1, 2, 10], "m": [1, 2]}.items():
        assert versions(server, name) == expected
        assert [factor(server, name, version) for version in expected] == expected
        assert factor(server, name) == expected[-1]
        assert server.client.get_model_metadata(name).versions == list(map(str, expected))
    assert "names version 4, which is not stored" in server.log
    assert "none of the versions" in reasons(server, "none")
    with pytest.raises(InferenceServerException, match="serves version 1, 2, not '10'"):
        factor(server, version=10)

    store_versions(repository, "two", [11])
    server.client.load_model("two")
    server.client.load_model("two")
    assert versions(server, "two") == [10, 11]
    assert server.log.count("serving 'two' version 10") == 1, "it had not changed"

    server.client.load_model("m", config=json.dumps({"version_policy": {"all": {}}}))
    assert versions(server) == [1, 2, 10]
    server.client.load_model("m")
    assert versions(server) == [1, 2]

    before = server.stored_files()
    refused = server.cli("deploy", repository / "m/1/model.onnx", "--name", "m", status=1)
    assert "would be version 11" in refused.stderr
    assert server.stored_files() == before
    server.cli("deploy", repository / "m/1/model.onnx", "--name", "all")
    assert versions(server, "all") == [1, 2, 10, 11]


def test_a_deleted_version_goes_beside_a_broken_one(serve, repository):
    store_versions(repository, "m", [1, 2], "version_policy { all { } }")
    networks.store(repository, "m", BROKEN, 3)
    server = serve(repository, *ONE_WORKER)
    assert versions(server) == [1, 2]
    shutil.rmtree(repository / "m/1")
    with pytest.raises(InferenceServerException, match="version 3"):
        server.client.load_model("m")
    assert versions(server) == [2]


def test_a_label_filename_that_names_an_outer_folder_is_not_walked(serve, repository, tmp_path):
    outer = tmp_path / "outer"
    outer.mkdir()
    store_versions(repository, "m", [1], f'output {{ name: "y" label_filename: "{outer}" }}')
    libc = ctypes.CDLL(None)
    opened = 0x20  # IN_OPEN
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(outer), opened) >= 0
        assert "inside the model's folder" in reasons(serve(repository, *ONE_WORKER))
        assert events.read(4096) is None


def test_several_repositories(serve, repository, tmp_path):
    second = tmp_path / "second"
    store_versions(repository, "first", [1])
    store_versions(second, "second", [2])
    for folder in [repository, second]:
        store_versions(folder, "both", [1])
    server = serve(repository, *ONE_WORKER, "--model-repository", second)
    assert (factor(server, "first"), factor(server, "second")) == (1, 2)
    assert f"{repository / 'both'} and {second / 'both'}" in reasons(server, "both")
    for name in ["second", "new"]:
        server.cli("deploy", second / "both/1/model.onnx", "--name", name)
    assert (second / "second/3/model.onnx").exists()
    assert (repository / "new/1/model.onnx").exists()


@pytest.mark.parametrize("scheme", ["s3://", "gs://", "as://"])
def test_object_stores_are_refused_by_name(scheme):
    result = sennit("serve", "--model-repository", f"{scheme}localhost/models", status=1)
    assert f"object-store repositories ({scheme}) are not supported" in result.stderr


@pytest.mark.parametrize("mode", ["none", "poll"])
def test_modes_that_refuse_control(serve, repository, mode):
    store_versions(repository, "m", [1])
    server = serve(repository, *ONE_WORKER, "--model-control-mode", mode)
    for call in [server.client.load_model, server.client.unload_model]:
        with pytest.raises(InferenceServerException, match=f"--model-control-mode {mode}"):
            call("m")
    refused = server.cli("deploy", repository / "m/1/model.onnx", "--name", "m", status=1)
    assert "--model-control-mode" in refused.stderr
    assert versions(server) == [1]


def test_ensembles_bring_their_members(serve, repository):
    for name, number in {"a": 2, "b": 3, "named": 5, "idle": 7}.items():
        store_versions(repository, name, [number])
    store_chain(repository, "inner", "a", "b")
    store_chain(repository, "outer", "inner", "named")
    store_chain(repository, "other", "b")
    store_chain(repository, "ping", "pong")
    store_chain(repository, "pong", "ping")
    server = serve(repository, *EXPLICIT, "--load-model", "named", "--load-model", "other")

    def ready():
        return {
            row.name
            for row in server.client.get_model_repository_index().models
            if row.state == "READY"
        }

    assert ready() == {"named", "other", "b"}
    server.client.load_model("outer")
    assert factor(server, "outer") == 2 * 3 * 5
    store_versions(repository, "a", [4])
    server.client.load_model("a")
    assert factor(server, "outer") == 4 * 3 * 5

    server.client.unload_model("b")
    assert ready() == {"named", "a"}
    server.client.unload_model("a")
    server.client.load_model("outer")
    assert ready() == {"named", "other", "a", "b", "inner", "outer"}
    server.client.unload_model("outer", unload_dependents=True)
    assert ready() == {"named", "other", "b"}
    server.client.unload_model("other")
    assert ready() == {"named", "b"}
    with pytest.raises(InferenceServerException, match="step 'pong' leads back"):
        server.client.load_model("ping")


def test_start_falls_back_to_the_newest_that_loads(serve, repository):
    store_versions(repository, "m", [1, 2])
    networks.store(repository, "m", BROKEN, 3)
    (repository / "m/4").mkdir()
    server = serve(repository, *ONE_WORKER, "--strict-readiness")
    assert factor(server) == 2
    assert server.client.is_server_ready()
    assert [row.state for row in rows(server, "m")] == ["READY", "UNAVAILABLE", "UNAVAILABLE"]
    assert "cannot load 'm' version 3" in server.log
    assert "version 2 is serving" in server.log


@contextlib.contextmanager
def held_back(repository, *names):
    """Loads of these models wait, as whoever opens a leased file does."""
    with contextlib.ExitStack() as stack:
        stack.callback(signal.signal, signal.SIGIO, signal.signal(signal.SIGIO, signal.SIG_IGN))
        for name in names:
            file = stack.enter_context((repository / name / "labels.txt").open("w"))
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        yield


def test_a_slow_model_holds_up_no_other(serve, repository):
    store_versions(repository, "m", [1])
    store_versions(repository, "a_slow", [2])
    with held_back(repository, "a_slow"):
        server = serve(repository, *ONE_WORKER, ready=False)
        wait_for(lambda: server.client.is_model_ready("m"))
        assert rows(server, "a_slow")[0].state == "LOADING"
        assert not server.client.is_server_ready()
    wait_for(server.client.is_server_ready)
    assert factor(server, "a_slow") == 2


def test_an_unload_holds_for_a_model_that_awaits_its_turn_at_start(serve, repository):
    ahead = ["a", "b", "c", "d"]
    for name in [*ahead, "m"]:
        store_versions(repository, name, [1])
    with held_back(repository, *ahead):
        server = serve(repository, *ONE_WORKER, ready=False)
        server.client.unload_model("m")
    wait_for(server.client.is_server_ready)
    assert reasons(server) == "unloaded"
    server.client.load_model("m")
    assert factor(server) == 1


def test_strict_readiness(serve, repository):
    store_versions(repository, "m", [1])
    networks.store(repository, "bad", BROKEN)
    server = serve(repository, *ONE_WORKER, "--strict-readiness")
    with grpc.insecure_channel(server.address) as channel:
        health = health_pb2_grpc.HealthStub(channel)
        reports = health.Watch(health_pb2.HealthCheckRequest(), timeout=TIMEOUT)
        assert next(reports).status == health_pb2.HealthCheckResponse.NOT_SERVING
        assert not server.client.is_server_ready()
        assert factor(server) == 1
        server.client.unload_model("bad")
        assert next(reports).status == health_pb2.HealthCheckResponse.SERVING
        assert server.client.is_server_ready()


def test_exit_on_error(serve, repository):
    store_versions(repository, "m", [1])
    networks.store(repository, "bad", BROKEN)
    for name in ["*", "absent"]:
        with pytest.raises(AssertionError, match="and --exit-on-error is set"):
            serve(repository, *EXPLICIT, "--exit-on-error", "--load-model", name)
    assert factor(serve(repository, *EXPLICIT, "--exit-on-error", "--load-model", "m")) == 1


def await_polls(server):
    """Returns after a poll that began later than the call has been acted on."""
    name = f"marker{len(list(server.repository.iterdir()))}"
    store_versions(server.repository, name, [1])
    wait_for(lambda: server.client.is_model_ready(name))


def test_polling(serve, repository, tmp_path):
    labelled = 'output { name: "y" label_filename: "names" }'
    names = ["cut", "data", "config", "emptied", "labels", "swapped", "gone", "bare", "member"]
    for name in names:
        store_versions(repository, name, [1], labelled if name in ["labels", "emptied"] else None)
        (repository / name / "names").write_text("a\nb\nc\nd\n")
    store_chain(repository, "chain", "member", "late")
    server = serve(repository, *POLL)

    model = onnx.load_from_string(networks.scale(np.full(4, 2)))
    onnx.save(
        model, tmp_path / "model.onnx", save_as_external_data=True, location="w", size_threshold=0
    )
    networks.store(repository, "data", (tmp_path / "model.onnx").read_bytes(), 2)
    whole = {
        "cut/2/model.onnx": networks.scale(2),
        "data/2/w": (tmp_path / "w").read_bytes(),
        "config/config.pbtxt": b"version_policy { all { } }",
        "labels/names": b"e\nf\ng\nh\n",
        "swapped/2/model.onnx": networks.scale(2),
    }
    for path, contents in whole.items():
        (repository / path).parent.mkdir(exist_ok=True)
        (repository / path).write_bytes(contents[: len(contents) // 2])
    (repository / "emptied/config.pbtxt").write_text("")
    for path in ["swapped/1", "gone", "bare/1"]:
        shutil.rmtree(repository / path)
    spoilt = names[:6]
    wait_for(lambda: all(reasons(server, name) for name in spoilt))
    wait_for(lambda: not versions(server, "gone") and not versions(server, "bare"))
    assert [factor(server, name) for name in spoilt] == [1] * len(spoilt)
    # A failure is logged just after it shows.
    await_polls(server)
    failures = server.log.count("cannot load")
    await_polls(server)
    assert server.log.count("cannot load") == failures

    for path, contents in whole.items():
        (repository / path).write_bytes(contents)
    (repository / "emptied/config.pbtxt").write_text(labelled)
    store_versions(repository, "late", [3])
    wait_for(lambda: not any(reasons(server, name) for name in [*spoilt, "chain"]))
    assert [factor(server, name) for name in ["cut", "data", "swapped", "chain"]] == [2, 2, 2, 3]
    assert not rows(server, "gone")


def test_polling_an_ensemble_leaves_a_member_that_is_being_copied(serve, repository):
    store_versions(repository, "m", [1])
    store_chain(repository, "chain", "m")
    server = serve(repository, *POLL)

    def keep_copying():
        (repository / "m/growing").write_text(str(time.monotonic()))
        return True

    keep_copying()
    store_versions(repository, "m", [2])
    (repository / "chain/2").mkdir()
    wait_for(lambda: keep_copying() and versions(server, "chain") == [2])
    assert versions(server) == [1]
    wait_for(lambda: factor(server, "chain") == 2)


def test_polling_follows_links(serve, tmp_path):
    """The model's folder is as Kubernetes mounts a volume, and the repository is a link too."""

    def relink(link, target):
        os.symlink(target, tmp_path / "new_link")
        os.replace(tmp_path / "new_link", link)

    volume = tmp_path / "revision1/m"
    for number in [2, 3]:
        networks.store(volume, f"..{number}", networks.scale(number))
    relink(volume / "..data", "..2")
    relink(volume / "1", "..data/1")
    relink(volume / "..2/1/circle", "..")
    relink(tmp_path / "current", "revision1")
    server = serve(tmp_path / "current", *POLL)
    assert factor(server) == 2
    relink(volume / "..data", "..3")
    wait_for(lambda: factor(server) == 3)

    (tmp_path / "current").unlink()
    wait_for(lambda: "cannot poll" in server.log)
    networks.store(tmp_path / "revision2", "m", networks.scale(4))
    relink(tmp_path / "current", "revision2")
    wait_for(lambda: factor(server) == 4)
