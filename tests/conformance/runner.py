"""Runs ONNX models on the engine, through the `run_cases` program, and on the oracle."""

import os
import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from harness import ROOT
from onnx import helper

# A command line, so that it may be another build, or an emulator and a cross-built program.
COMMAND = shlex.split(os.environ.get("SENNIT_RUN_CASES", "")) or [ROOT / "build/bin/run_cases"]


class RefusalError(Exception):
    """The engine answered with an error."""

    def __init__(self, code, message):
        super().__init__(message)
        self.code = code


class DeviceUse(NamedTuple):
    """Of the model that is loaded, except that `programs` counts all that were ever built."""

    device_flops: int
    flops: int
    partitions: int
    kernels_run: int
    programs: int


class Engine:
    """Holds one model at a time. After a crash, the next load starts a new process."""

    def __init__(self, folder):
        self.model_file = folder / "model.onnx"
        self.process = None
        self.input_names = []

    def load(self, model, backend="cpu", threads=1, optimise=True):
        """Takes a ModelProto or a path, and returns the operators of the prepared graph."""
        if self.process is None or self.process.poll() is not None:
            self.process = subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if isinstance(model, Path):
            path, model = model, onnx.load(model, load_external_data=False)
        else:
            path = self.model_file
            path.unlink(missing_ok=True)
            path.write_bytes(model.SerializeToString())
        self.input_names = input_names(model)
        return self._ask(f"load {backend} {threads} {int(optimise)} {path}\n".encode())

    def run(self, feeds):
        """Takes arrays by name, strings as objects of `bytes`, and returns the outputs in order."""
        request = [f"run {len(self.input_names)}\n".encode()]
        for name in self.input_names:
            array = np.asarray(feeds[name])
            header = [helper.np_dtype_to_tensor_dtype(array.dtype), *array.shape]
            request += [" ".join(map(str, header)).encode(), b"\n", raw_form(array)]
        (count,) = self._ask(b"".join(request))
        return [self._read_array() for _ in range(int(count))]

    def device_use(self):
        return DeviceUse(*map(int, self._ask(b"device\n")))

    def __call__(self, model, feeds, **options):
        self.load(model, **options)
        return self.run(feeds)

    def close(self):
        if self.process is not None:
            self.process.communicate()

    def _ask(self, request):
        self.process.stdin.write(request)
        self.process.stdin.flush()
        words = self.process.stdout.readline().decode(errors="replace").split()
        assert words, f"the engine crashed with status {self.process.wait()}"
        if words[0] == "error":
            raise RefusalError(words[1], " ".join(words[2:]))
        return words[1:]

    def _read_array(self):
        number, *shape = map(int, self.process.stdout.readline().split())
        dtype = helper.tensor_dtype_to_np_dtype(number)
        data = self.process.stdout.read(int(np.prod(shape)) * dtype.itemsize)
        return np.frombuffer(data, dtype).reshape(shape)


def raw_form(array):
    if array.dtype != object:
        return array.tobytes()
    raw = b"".join(len(item).to_bytes(4, "little") + item for item in array.flat)
    return b"%d\n" % len(raw) + raw


def input_names(model):
    constants = {tensor.name for tensor in model.graph.initializer}
    return [value.name for value in model.graph.input if value.name not in constants]


def oracle(model):
    """An ONNX Runtime session for a ModelProto or a path, with its optimisations off."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    source = model if isinstance(model, Path) else model.SerializeToString()
    return onnxruntime.InferenceSession(source, options)


def relative_error(actual, expected):
    """The L2 norm of the difference, as a share of the expected array's."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    return np.linalg.norm(actual - expected) / max(np.linalg.norm(expected), 1e-30)


def assert_close(actual, expected, rtol=1e-4, atol=1e-5):
    """Two lists of arrays agree in type and shape; floats are close and all else is equal."""
    for got, wanted in zip(actual, expected, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if got.dtype.kind in "biu":
            np.testing.assert_array_equal(got, wanted)
        else:
            np.testing.assert_allclose(got.astype(float), wanted.astype(float), rtol, atol)
