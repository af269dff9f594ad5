"""A model for Triton's Python backend: ONNX Runtime on the model.onnx beside this file."""

import json
import os
import sys
from pathlib import Path

# The backend's interpreter does not read PYTHONPATH by itself.
sys.path.insert(0, os.environ["PYTHONPATH"])

import numpy as np
import onnxruntime
import triton_python_backend_utils as backend


class TritonPythonModel:
    def initialize(self, arguments):
        config = json.loads(arguments["model_config"])
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(config["parameters"]["threads"]["string_value"])
        # Spinning would take cores from the front end and the client.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.session = onnxruntime.InferenceSession(Path(__file__).with_name("model.onnx"), options)
        self.input, self.output = config["input"][0]["name"], config["output"][0]["name"]

    def execute(self, requests):
        parts = [backend.get_input_tensor_by_name(r, self.input).as_numpy() for r in requests]
        batch = parts[0] if len(parts) == 1 else np.concatenate(parts)
        [result] = self.session.run([self.output], {self.input: batch})
        responses, start = [], 0
        for part in parts:
            rows = backend.Tensor(self.output, result[start : start + len(part)])
            responses.append(backend.InferenceResponse([rows]))
            start += len(part)
        return responses
