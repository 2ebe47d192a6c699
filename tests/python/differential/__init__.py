"""Random ONNX graphs, run by sprat and by ONNX Runtime with its optimisations off."""
