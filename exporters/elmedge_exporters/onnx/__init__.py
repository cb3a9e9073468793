"""The ONNX graph and its file."""
