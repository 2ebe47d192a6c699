"""What `sprat quantize` does to a model. It needs the onnx package; `pipeline` orders the steps."""
