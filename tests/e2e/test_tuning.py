"""`sennit devices` and `sennit tune`, on the machine's first OpenCL device."""

import json
import os
import re
from pathlib import Path

import networks
import numpy as np
import pytest
from harness import on_terminal, sennit


@pytest.fixture(autouse=True)
def scratch_folder_with_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.delenv("SENNIT_TUNING_DIR", raising=False)
    Path("model.onnx").write_bytes(networks.integer_product(["batch"], 5))
    np.save("x.npy", np.ones((2, 8), np.uint8))


def profile(*flags):
    return sennit("run", "model.onnx", "--backend", "opencl", "--profile", *flags)


def test_devices_are_listed():
    devices = json.loads(sennit("devices", "--json").stdout)
    assert [device["number"] for device in devices] == list(range(len(devices)))
    assert devices[0]["memory_bytes"] > 0
    assert devices[0]["name"] in sennit("devices").stdout


def test_no_driver_fails_only_tuning(tmp_path):
    env = os.environ | {"OCL_ICD_VENDORS": str(tmp_path)}
    assert "No OpenCL device" in sennit("devices", env=env).stdout
    assert json.loads(sennit("devices", "--json", env=env).stdout) == []
    assert "OpenCL" in sennit("tune", "model.onnx", env=env, status=1).stderr


def test_runs_use_what_tuning_stored(tmp_path):
    report = sennit("tune", "model.onnx").stdout
    assert re.search(r"untuned [\d.]+ ms, tuned [\d.]+ ms", report)
    winners = 0 if "the defaults stay" in report else 1
    assert f"saved {winners} winner(s) and {1 - winners} default(s)" in report
    sennit("tune", "model.onnx", "--input", "x.npy", "--batch", "3,4")
    [file] = (tmp_path / "sennit/tuning").iterdir()
    text = file.read_text()
    assert sorted(re.findall(r"MatMul UINT8\[(\d),8\]", text)) == ["1", "3", "4"]

    default = re.search(r"int8 tiled \d+", profile("--tuning-dir", "absent").stdout)[0]
    assert default != "int8 tiled 64"
    file.write_text(re.sub("=> .*", "=> int8 tiled 64", text))
    assert "int8 tiled 64" in profile().stdout
    assert default in profile("--input", "x.npy").stdout

    file.write_text("sennit-tuning 2\n")
    assert "later release" in profile().stderr
    assert "later release" in sennit("tune", "model.onnx", status=1).stderr
    assert file.read_text() == "sennit-tuning 2\n"


def test_json_leaves_progress_to_the_terminal():
    printed, screen = on_terminal("tune", "model.onnx", "--json")
    report = json.loads(printed)
    assert report["winners"] + report["defaults"] == 1
    assert report["inputs"][0]["shapes"] == [[1, 8]]
    assert report["inputs"][0]["tuned_ms"] > 0
    assert Path(report["file"]).exists()
    assert re.search(r"tuning node 1 of \d", screen)


@pytest.mark.parametrize(("folder", "warnings"), [("absent", 1), ("x.npy", 1), (".", 0)])
def test_a_tuning_dir_that_is_no_folder_gets_a_warning(folder, warnings):
    log = sennit("run", "model.onnx", "--backend", "cpu", "--tuning-dir", folder).stderr
    assert log.count(f"--tuning-dir {folder} is not a folder") == warnings


def test_only_the_server_warns_of_its_tuning_dir_and_in_its_logs_format(serve, repository):
    env = {"SENNIT_TUNING_DIR": "absent"}
    server = serve(repository, "--workers", 1, "--log-format", "json", env=env)
    for command in [["deploy", "model.onnx", "--name", "m"], ["infer", "m", "--input", "x.npy"]]:
        assert "tuning" not in server.cli(*command, env=os.environ | env).stderr
    [warning] = (line for line in server.log.splitlines() if "--tuning-dir absent" in line)
    assert json.loads(warning)["level"] == "warning"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["absent.onnx"], 1, "absent.onnx"),
        (["fixed.onnx", "--batch", 2], 1, "free first axis"),
        (["model.onnx", "--batch", 0], 2, "--batch"),
        (["model.onnx", "--devices", 99], 1, "99"),
        (["model.onnx", "--tuning-dir", "x.npy"], 1, "cannot use the tuning folder x.npy"),
    ],
)
def test_tune_names_what_is_wrong(arguments, status, message):
    Path("fixed.onnx").write_bytes(networks.integer_product([1], 5))
    assert message in sennit("tune", *arguments, status=status).stderr
