"""Small ONNX graphs, in ONNX's text syntax, and the means to compare sprat with ONNX Runtime."""
