apiVersion: v2
name: sennit
description: An inference server for ONNX models, with front ends and workers that scale apart
type: application
version: 0.1.0
appVersion: 0.1.0
# For the `sleep` hook.
kubeVersion: ">=1.30.0-0"
