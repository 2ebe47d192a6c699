"""Files as exporters and downloads really leave them."""

import gzip
import io
import json
import pickle
import re
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import sprat
from onnx_cases.case import parse
from onnx_cases.documented import NEWEST_OPSET

WEIGHT = np.arange(80 * 70, dtype=np.float32).reshape(80, 70) % 7
X = np.ones((2, 80), np.float32)


def dense_layer():
    model = parse("(float[n,80] x) => (y) { y = MatMul(x, table) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHT, "table"))
    return model


def save(model, path="model.onnx"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(model.SerializeToString())
    return path


def with_external_data(location="table.bin", **entries):
    model = dense_layer()
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    return model


def assert_is_dense_layer(source):
    np.testing.assert_array_equal(sprat.load(source).run({"x": X})[0], X @ WEIGHT)


def refusal_of(source, code):
    with pytest.raises(sprat.Error) as refusal:
        sprat.load(source)
    assert refusal.value.code == code, refusal.value
    assert isinstance(source, bytes) or str(refusal.value).startswith(f"{source}: ")
    return str(refusal.value)


def test_initializers_that_are_listed_as_inputs_are_weights():
    model = dense_layer()
    model.graph.input.append(onnx.helper.make_tensor_value_info("table", 1, WEIGHT.shape))
    assert [spec.name for spec in sprat.load(model.SerializeToString()).inputs] == ["x"]
    assert_is_dense_layer(model.SerializeToString())


def test_an_initializer_may_be_repeated_only_with_the_same_values():
    model = dense_layer()
    model.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHT, "table"))
    assert_is_dense_layer(model.SerializeToString())
    model.graph.initializer.append(onnx.numpy_helper.from_array(-WEIGHT, "table"))
    assert 'have the name "table"' in refusal_of(model.SerializeToString(), "invalid_model")


def test_weights_in_constant_nodes_after_their_use_and_minus_one_as_a_size():
    model = parse("(float[n,80] x) => (y) { y = MatMul(x, table) }", opset=9)
    value = onnx.numpy_helper.from_array(WEIGHT)
    model.graph.node.append(onnx.helper.make_node("Constant", [], ["table"], value=value))
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1
    assert_is_dense_layer(model.SerializeToString())


def test_a_subgraph_may_read_a_node_that_the_file_puts_later():
    model = parse("""(float[2] x, bool c) => (y) {
      y = If(c) <then_branch = t () => (a) { a = Neg(late) }, else_branch = e () => (late) {}>
      late = Abs(x) }""")
    loaded = sprat.load(model.SerializeToString())
    assert loaded.run({"x": [-1.0, 2.0], "c": True})[0].tolist() == [-1, -2]
    assert loaded.run({"x": [-1.0, 2.0], "c": False})[0].tolist() == [1, 2]


def test_stale_shapes_are_not_believed():
    model = parse("(float[2] x) => (float[7,7] y) <int64[9] a> { a = Neg(x)  y = Abs(a) }")
    assert sprat.load(model.SerializeToString()).run({"x": [-1.0, 2.0]})[0].tolist() == [1, 2]


def test_outputs_may_be_inputs_or_constants_and_names_are_any_text():
    model = parse("(float[2] x) => (x, k) <int64[1] k = {5}> {}")
    model.graph.input[0].name = model.graph.output[0].name = "input:0 ü"
    outputs = sprat.load(model.SerializeToString()).run({"input:0 ü": [1.0, 2.0]})
    assert (outputs["input:0 ü"].tolist(), outputs["k"].tolist()) == ([1, 2], [5])


def test_the_default_domain_may_be_spelled_out():
    model = dense_layer()
    model.opset_import[0].domain = model.graph.node[0].domain = "ai.onnx"
    assert_is_dense_layer(model.SerializeToString())


@pytest.mark.parametrize(
    "dtype",
    [
        *(bool, np.float16, ml_dtypes.bfloat16, np.float32, np.float64),
        *(np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64),
    ],
)
def test_data_in_typed_fields(dtype):
    values = np.array([0, 1, -3, 100]).astype(dtype)
    number = onnx.helper.np_dtype_to_tensor_dtype(values.dtype)
    model = parse("() => (k) {}")
    model.graph.initializer.append(onnx.helper.make_tensor("k", number, [4], values))
    assert not model.graph.initializer[0].raw_data
    actual = sprat.load(model.SerializeToString()).run({})[0]
    np.testing.assert_array_equal(actual, values, strict=True)


@pytest.mark.parametrize("offset", [0, 3, 4096])
def test_external_data(folder, offset):
    path = save(with_external_data("data/table.bin", offset=offset), "models/model.onnx")
    Path("models/data").mkdir()
    Path("models/data/table.bin").write_bytes(bytes(offset) + WEIGHT.tobytes() + b"more")
    assert_is_dense_layer(path)


def test_links_of_the_hugging_face_cache(folder):
    save(with_external_data(), "blobs/1f")
    Path("blobs/2e").write_bytes(WEIGHT.tobytes())
    snapshot = Path("snapshots/0a/onnx")
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../../blobs/1f")
    (snapshot / "table.bin").symlink_to("../../../blobs/2e")
    assert_is_dense_layer(snapshot / "model.onnx")


def test_links_into_the_store_that_a_hugging_face_cache_shares(folder):
    save(with_external_data(), "cache/blobs/1f/1f00")
    Path("cache/blobs/2e").mkdir()
    Path("cache/blobs/2e/2e00").write_bytes(WEIGHT.tobytes())
    snapshot = Path("cache/models--a--b/snapshots/0a")
    snapshot.mkdir(parents=True)
    model, data = snapshot / "model.onnx", snapshot / "table.bin"
    model.symlink_to("../../../blobs/1f/1f00")
    data.symlink_to("../../../blobs/2e/2e00")
    assert "outside the model's folder" in refusal_of(model, "invalid_model")
    Path("cache/blobs/.huggingface-shared-blobs").touch()
    assert_is_dense_layer(model)
    data.unlink()
    data.symlink_to(Path("cache/blobs/2e/2e00").rename(folder / "outside"))
    assert "outside the model's folder" in refusal_of(model, "invalid_model")


@pytest.mark.parametrize("location", ["../table.bin", "a/../../table.bin", "link", "{}/table.bin"])
def test_external_data_stays_in_the_models_folder(folder, location):
    path = save(with_external_data(location.format(folder)), "models/model.onnx")
    Path("table.bin").write_bytes(WEIGHT.tobytes())
    Path("models/link").symlink_to("../table.bin")
    assert "outside the model's folder" in refusal_of(path, "invalid_model")


@pytest.mark.parametrize(
    ("contents", "entries", "code", "words"),
    [
        (None, {}, "io", '"table.bin": No such file'),
        (bytes(50), {}, "invalid_model", '"table.bin" is cut off: it has 50 bytes'),
        (bytes(22400), {"offset": 2**63 - 1}, "invalid_model", "is cut off"),
        (bytes(22400), {"offset": -4}, "invalid_model", "not a count of bytes"),
        (bytes(22400), {"length": 8}, "invalid_model", "holds 8 bytes"),
        (b"version https://git-lfs.github.com/spec/v1\n", {}, "invalid_model", "git lfs pull"),
    ],
    ids=["missing", "short", "far offset", "negative offset", "wrong length", "pointer"],
)
def test_bad_external_data(folder, contents, entries, code, words):
    if contents:
        Path("table.bin").write_bytes(contents)
    message = refusal_of(save(with_external_data(**entries)), code)
    assert 'tensor "table"' in message
    assert words in message


def test_a_model_given_as_bytes_cannot_have_external_data(folder):
    Path("table.bin").write_bytes(WEIGHT.tobytes())
    assert "by its path" in refusal_of(with_external_data().SerializeToString(), "invalid_argument")


def zipped(member):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(member, "contents")
    return buffer.getvalue()


def safetensors():
    header = json.dumps({"w": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}}).encode()
    return len(header).to_bytes(8, "little") + header + bytes(4)


OTHER_FILES = {
    "empty": b"",
    "cut off": dense_layer().SerializeToString()[:-5000],
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:12ab\nsize 9\n",
    "web page": b"\n\n  <html lang='en'><title>Not found</title></html>",
    "JSON": b'{"error": "Invalid username or password."}',
    "plain text": b"Entry not found",
    "text form": str(parse("(float x) => (x) {}")).encode(),
    "PyTorch checkpoint": zipped("weights/data.pkl"),
    "pickle": pickle.dumps({"weight": [1.0]}, protocol=2),
    "zip archive": zipped("model.onnx"),
    "gzip": gzip.compress(b"contents", mtime=0),
    "safetensors": safetensors(),
    "GGUF": b"GGUF" + (3).to_bytes(4, "little") + bytes(16),
    "TensorFlow Lite": (28).to_bytes(4, "little") + b"TFL3" + bytes(32),
    "damaged": bytes(100),
}


@pytest.mark.parametrize("words", OTHER_FILES)
def test_another_kind_of_file_is_named(folder, words):
    Path("model.onnx").write_bytes(OTHER_FILES[words])
    assert words in refusal_of("model.onnx", "invalid_model")


@pytest.mark.parametrize(
    ("dims", "words"),
    [([80, 71], "holds 22400 bytes"), ([80, -70], "negative"), ([2**40, 2**40], "overflows")],
)
def test_a_weight_must_fit_its_shape(folder, dims, words):
    model = dense_layer()
    model.graph.initializer[0].dims[:] = dims
    assert re.search(f'tensor "table": .*{words}', refusal_of(save(model), "invalid_model"))


@pytest.mark.parametrize("opset", [6, NEWEST_OPSET + 1])
def test_an_opset_out_of_range_is_refused_by_number(folder, opset):
    message = refusal_of(save(parse("(float x) => (y) { y = Selu(x) }", opset)), "unsupported")
    assert f"opset {opset}, and sprat reads opsets 7 to {NEWEST_OPSET}" in message
