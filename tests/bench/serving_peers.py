"""The servers that Sennit's is compared with. Each context gives a gRPC address on loopback."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import onnx
import tritonclient.grpc as triton
from harness import SENNIT, TIMEOUT, wait_for


@contextlib.contextmanager
def echo_server(api):
    with subprocess.Popen([SENNIT.with_name("echo_server"), api], stdout=subprocess.PIPE) as server:
        try:
            yield f"127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


def triton_config(model, instances, threads, max_batch):
    """For a model with one FP32 input and output, whose only free axis is the first."""
    graph = onnx.load(model).graph

    def port(value):
        dims = [dim.dim_value for dim in value.type.tensor_type.shape.dim[1:]]
        return f'{{name: "{value.name}" data_type: TYPE_FP32 dims: {dims}}}'

    return f"""
        backend: "python"
        max_batch_size: {max_batch}
        {"dynamic_batching {}" if max_batch > 1 else ""}
        input {port(graph.input[0])}
        output {port(graph.output[0])}
        instance_group {{count: {instances} kind: KIND_CPU}}
        parameters {{key: "threads" value {{string_value: "{threads}"}}}}
    """


@contextlib.contextmanager
def triton_server(venv, folder, models):
    """The `tritonserver` in a virtual environment that has nvidia-pytriton and onnxruntime.

    That build has only the Python backend. ONNX Runtime runs right in the backend's process, which
    spares Triton the second hop that PyTriton's own API would add. `models` maps each name to the
    arguments of `triton_config`.
    """
    [packages] = venv.resolve().glob("lib/python3*/site-packages")
    home = packages / "pytriton/tritonserver"
    stubs = home / "python_backend_stubs" / packages.parent.name.removeprefix("python")
    repository, backends, log = folder / "models", folder / "backends", folder / "log"
    shutil.copytree(home / "backends", backends)
    shutil.copy(stubs / "triton_python_backend_stub", backends / "python")
    for name, (model, *settings) in models.items():
        version = repository / name / "1"
        version.mkdir(parents=True)
        shutil.copy(model, version / "model.onnx")
        shutil.copy(Path(__file__).with_name("triton_model.py"), version / "model.py")
        (version.parent / "config.pbtxt").write_text(triton_config(model, *settings))

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [home / "bin/tritonserver", f"--model-repository={repository}"]
    command += ["--grpc-address=127.0.0.1", f"--grpc-port={port}"]
    command += [f"--backend-directory={backends}", "--allow-http=false", "--allow-metrics=false"]
    libraries = f"{home / 'lib'}:{packages / 'nvidia_pytriton.libs'}"
    env = os.environ | {"PYTHONPATH": str(packages), "LD_LIBRARY_PATH": libraries}
    with log.open("w") as output:
        server = subprocess.Popen(command, env=env, stdout=output, stderr=output)
    try:
        wait_for(lambda: "Started GRPC" in log.read_text() or server.poll() is not None)
        assert server.poll() is None, log.read_text()
        assert triton.InferenceServerClient(f"127.0.0.1:{port}").is_server_ready()
        yield f"127.0.0.1:{port}"
    finally:
        # Killing it would leave its files in /dev/shm.
        server.send_signal(signal.SIGINT)
        server.wait(TIMEOUT)
