"""Context binaries, from the package and the command."""

import gc
import io
import json
import mmap
import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import sprat
from small_models import (
    BLOCK,
    BLOCK_WEIGHTS,
    LAYER,
    LAYER_WEIGHT,
    layer,
    parse,
    random,
    save,
    serialized,
)

X = random(3, 7)
NPU = "reference:name=npu"
LATE = "(float[n] x, int64[1] axis) => (float[] y) { y = Unsqueeze(x, axis) }"
WIDE = "(float[batch,256] x) => (float[batch,256] y) { y = MatMul(x, w) }"
WIDE_WEIGHT = random(256, 256)


def assert_is_layer(model):
    np.testing.assert_allclose(model.run({"x": X})[0], layer(X), atol=1e-5)


def code_of(work, words):
    with pytest.raises(sprat.Error, match=words) as refused:
        work()
    return refused.value.code


@pytest.fixture
def saved(folder):
    sprat.load(save(LAYER, w=LAYER_WEIGHT)).save("model.sprat")
    return Path("model.sprat")


@pytest.fixture
def two_methods():
    shapes = {"one": {"x": (1, 256)}, "many": {"x": (8, 256)}}
    return sprat.load(serialized(WIDE, w=WIDE_WEIGHT), shapes=shapes).to_bytes()


def mapped(path):
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)


@pytest.mark.parametrize(
    "source_of",
    [
        str,
        Path.read_bytes,
        mapped,
        np.fromfile,
        lambda p: io.BytesIO(p.read_bytes()),
        lambda p: p.rename("a.bin"),
    ],
)
def test_a_binary_gives_the_same_bits_from_any_source(saved, source_of):
    before = sprat.load("model.onnx").run({"x": X})[0]
    model = sprat.load(source_of(saved))
    assert model.run({"x": X})[0].tobytes() == before.tobytes()
    assert model.inputs[0].shape == ("batch", 7)
    assert model.to_bytes() == sprat.load("model.onnx").to_bytes()


@pytest.mark.parametrize("offset", [4096, 64])
def test_a_binary_inside_an_open_file(saved, offset):
    Path("bundle").write_bytes(bytes(offset) + saved.read_bytes() + b"more")
    with Path("bundle").open("rb") as file:
        file.seek(offset)
        assert sprat.binary.describe(file).size == saved.stat().st_size
        model = sprat.load(file, strict=True)
    assert_is_layer(model)


def test_a_suboptimal_load_warns_or_is_refused(folder, caplog):
    Path("bundle").write_bytes(bytes(4) + sprat.load(serialized(WIDE, w=WIDE_WEIGHT)).to_bytes())
    with Path("bundle").open("rb") as file:
        file.seek(4)
        assert code_of(lambda: sprat.load(file, strict=True), "align") == "suboptimal"
        sprat.load(file)
    assert [(record.name, record.levelname) for record in caplog.records] == [("sprat", "WARNING")]


def test_a_device_that_cannot_run_it_needs_the_fallback():
    source, weaker = serialized(BLOCK, **BLOCK_WEIGHTS), [f"{NPU}:refuse=erf"]
    alone = sprat.load(source, backends=[NPU]).to_bytes()
    assert code_of(lambda: sprat.load(alone, backends=weaker), "erf") == "other_device"
    both = sprat.load(source, backends=[NPU], cpu_fallback=True).to_bytes()
    assert sprat.binary.describe(both).needs == {NPU: True}
    inputs = {"x": random(2, 16)}
    expected = sprat.load(source).run(inputs)[0]
    np.testing.assert_allclose(
        sprat.load(both, backends=weaker).run(inputs)[0], expected, atol=1e-4
    )


def test_damage_is_found(two_methods):
    assert code_of(lambda: sprat.load(two_methods[:-1]), "cut") == "damaged_binary"
    flipped = bytearray(two_methods)
    flipped[-1] ^= 1
    sprat.load(flipped)
    assert code_of(lambda: sprat.load(flipped, verify_weights=True), "checksum") == "damaged_binary"
    assert code_of(lambda: sprat.binary.verify(flipped), "checksum") == "damaged_binary"


def test_unset_options_take_the_binarys(folder):
    data = sprat.load(serialized(LAYER, w=LAYER_WEIGHT), threads=3).to_bytes()
    assert [sprat.load(data, threads=n)._native.threads for n in (None, 1)] == [3, 1]
    assert (
        code_of(lambda: sprat.load(data, pin={"y": "cpu"}), "pin cannot change")
        == "invalid_argument"
    )
    with pytest.raises(TypeError, match="thread"):
        sprat.load(data, thread=1)


def test_the_command_sums_the_weights_of_a_device_and_its_fallback(command):
    path = save(LAYER, w=LAYER_WEIGHT)
    shown = command("compile", path, "--backends", NPU, "--cpu-fallback", "-o", "both.sprat").out
    sizes = [section.size for section in sprat.binary.describe("both.sprat").sections]
    assert len(sizes) == 2
    rows = [line.split(maxsplit=1)[1] for line in shown.splitlines() if "weights" in line]
    assert rows == [f"{sum(sizes)} B of main, with the CPU fallback's"]


def test_a_model_that_compiles_late_needs_its_value_to_be_saved():
    assert (
        code_of(sprat.load(serialized(LATE)).to_bytes, 'value of the input "axis"') == "unsupported"
    )
    model = sprat.load(sprat.load(serialized(LATE), values={"axis": [1]}).to_bytes())
    assert [spec.name for spec in model.inputs] == ["x"]
    assert model.run({"x": [1.0, 2.0]})[0].shape == (2, 1)
    assert code_of(lambda: sprat.load(serialized(LATE), values={"axis": [1.5]}), "is int64")
    assert code_of(lambda: sprat.load(serialized(LATE), values={"axis": "one"}), "to arrays")


class Provider:
    def __init__(self, data, give):
        self.data, self.give, self.provided, self.released = data, give, [], []

    def provide(self, section):
        given = self.give(self.data[section.offset : section.offset + section.size])
        self.provided.append(section)
        return given

    def load(self):
        structure = self.data[: sprat.binary.structure_size(self.data[: sprat.binary.HEADER_SIZE])]
        return sprat.load(structure, provide=self.provide, release=self.released.append)


def in_pages(weights, skip=0):
    pages = mmap.mmap(-1, skip + len(weights))
    pages[skip:] = weights
    return memoryview(pages)[skip:]


def in_a_memfd(weights):
    descriptor = os.memfd_create("weights")
    os.pwrite(descriptor, weights, 4096)
    return descriptor, 4096


@pytest.mark.parametrize("give", [in_pages, in_a_memfd])
def test_a_provider_is_asked_once_for_shared_weights(two_methods, give):
    provider = Provider(two_methods, give)
    model = provider.load()
    x = random(8, 256)
    np.testing.assert_allclose(model.methods["many"].run({"x": x})[0], x @ WIDE_WEIGHT, atol=1e-3)
    assert [(s.method, s.size) for s in provider.provided] == [(None, WIDE_WEIGHT.nbytes)]
    assert provider.released == []
    del model
    assert provider.released == provider.provided


@pytest.mark.parametrize(
    "give",
    [
        lambda w: in_pages(w, skip=4),
        lambda w: in_pages(w[:-1]),
        lambda w: None,
        lambda w: (9999, 0),
    ],
)
def test_wrong_memory_is_refused_and_released(two_methods, give):
    provider = Provider(two_methods, give)
    assert code_of(provider.load, "section|descriptor") == "invalid_argument"
    assert provider.released == provider.provided != []


def test_a_providers_own_exception_comes_through(two_methods):
    provider = Provider(two_methods, lambda weights: {}["absent"])
    with pytest.raises(KeyError, match="absent"):
        provider.load()
    assert provider.released == []


def test_a_process_ends_cleanly_with_a_provided_model(saved):
    code = """import mmap, sprat
file = open("model.sprat", "rb")
data = memoryview(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))
model = sprat.load(data, provide=lambda s: data[s.offset :], release=lambda s: None)"""
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, check=False)
    assert (ended.returncode, ended.stderr) == (0, b"")


def predict(method, x):
    return method.run({"x": x})[0]


# The child of a fork starts its own workers, so the parent's threads do no harm.
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_model_goes_to_worker_processes(start):
    model = sprat.load(serialized(WIDE, w=WIDE_WEIGHT), threads=2)
    batches = [random(64, 256, seed=seed) for seed in range(3)]
    expected = [predict(model, x) for x in batches]
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as workers:
        np.testing.assert_array_equal(list(workers.map(predict, [model] * 3, batches)), expected)
        with pytest.raises(sprat.Error) as refused:
            workers.submit(predict, model.methods["main"], X).result()
    assert refused.value.code == "invalid_input"


def test_a_pickle_can_carry_the_weights_out_of_band(two_methods):
    buffers = []
    data = pickle.dumps(sprat.load(two_methods).methods["one"], 5, buffer_callback=buffers.append)
    assert len(data) < 1000
    assert pickle.loads(data, buffers=buffers).inputs[0].shape == (1, 256)


def test_a_model_that_compiles_late_pickles_too(folder, monkeypatch):
    model = sprat.load(save(LATE))
    monkeypatch.chdir("/")
    copy = pickle.loads(pickle.dumps(model))
    assert copy.run({"x": [1.0, 2.0], "axis": [0]})[0].shape == (1, 2)


def test_the_example_spreads_rows_over_workers(folder):
    np.save("rows.npy", rows := random(200, 7))
    example = Path(__file__).parents[2] / "examples" / "spread_over_workers.py"
    subprocess.run(
        [sys.executable, example, save(LAYER, w=LAYER_WEIGHT), "rows.npy", "y.npy"], check=True
    )
    np.testing.assert_allclose(np.load("y.npy"), layer(rows), atol=1e-5)


def is_cached(source, **options):
    """Loads through the cache, and says whether that spared the compile."""
    profile = sprat.Profile()
    model = sprat.load(source, cache="cache", profile=profile, **options)
    return model, "passes" not in profile.phases


@pytest.mark.parametrize("source_of", [str, Path.read_bytes])
def test_the_second_load_comes_from_the_cache(folder, source_of):
    source = source_of(Path(save(LAYER, w=LAYER_WEIGHT)))
    assert not is_cached(source, threads=3)[1]
    model, hit = is_cached(source)
    assert hit
    assert_is_layer(model)
    assert model.to_bytes() == sprat.load(source).to_bytes()
    for other in ({"shapes": {"x": (3, 7)}}, {"backends": ["reference"]}, {"pin": {"y": "cpu"}}):
        assert [is_cached(source, **other)[1] for _ in range(2)] == [False, True]


@pytest.mark.parametrize("changed", ["model.onnx", "weights.bin"])
def test_a_file_that_changes_in_place_is_compiled_again(folder, changed):
    external = changed == "weights.bin"
    model = parse(LAYER, w=-LAYER_WEIGHT)
    onnx.save(
        model, "model.onnx", save_as_external_data=external, location=changed, size_threshold=0
    )
    assert [is_cached("model.onnx")[1] for _ in range(2)] == [False, True]
    before = Path(changed).stat()
    data = Path(changed).read_bytes().replace((-LAYER_WEIGHT).tobytes(), LAYER_WEIGHT.tobytes())
    Path(changed).write_bytes(data)
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_is_layer(is_cached("model.onnx")[0])


def test_the_cache_keeps_to_its_size_and_its_own_files(folder):
    Path("cache").mkdir()
    Path("cache/mine.sprat").write_bytes(bytes(1 << 20))
    sources = [serialized(WIDE, w=WIDE_WEIGHT + n) for n in range(3)]
    size = int(2.5 * WIDE_WEIGHT.nbytes)
    hits = [is_cached(sources[n], cache_size=size)[1] for n in (0, 1, 0, 2, 0, 1)]
    assert hits == [False, False, True, False, True, False]
    assert len(list(Path("cache").iterdir())) == 3
    assert Path("cache/mine.sprat").exists()


def test_a_fault_of_the_cache_is_only_a_warning(folder, caplog):
    source = save(LAYER, w=LAYER_WEIGHT)
    is_cached(source)
    gc.collect()
    (entry,) = Path("cache").iterdir()
    entry.write_bytes(entry.read_bytes()[:100])
    assert [is_cached(source)[1] for _ in range(2)] == [False, True]
    assert_is_layer(sprat.load(source, cache="model.onnx/below"))
    assert {record.levelname for record in caplog.records} == {"WARNING"}


def churn_the_cache(seed):
    for turn in range(8):
        weight = WIDE_WEIGHT + (seed + turn) % 3
        model, _ = is_cached(serialized(WIDE, w=weight), cache_size=2 * weight.nbytes)
        np.testing.assert_array_equal(predict(model, np.eye(256, dtype=np.float32)), weight)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_processes_share_one_cache(folder):
    with ProcessPoolExecutor(4, multiprocessing.get_context("fork")) as workers:
        list(workers.map(churn_the_cache, range(4)))
    assert all(sprat.binary.verify(entry) for entry in Path("cache").iterdir())


def test_the_command_compiles_methods_and_runs_one(command):
    save(WIDE, w=WIDE_WEIGHT)
    methods = ["one=model.onnx", "any=model.onnx", "--size", "one:batch=1"]
    report = json.loads(command("compile", *methods, "-o", "two.sprat", "--json").out)
    assert [m["inputs"][0]["shape"] for m in report["methods"].values()] == [
        [1, 256],
        ["batch", 256],
    ]
    alone = json.loads(command("compile", "model.onnx", "-o", "one.sprat", "--json").out)
    assert report["bytes"] < 1.05 * alone["bytes"]

    np.save("x.npy", x := random(2, 256))
    assert "--method" in command("run", "two.sprat", "-i", "x.npy", status=1).err
    command("run", "two.sprat", "--method", "any", "-i", "x.npy", "-o", "y.npz")
    np.testing.assert_allclose(np.load("y.npz")["y"], x @ WIDE_WEIGHT, atol=1e-3)
    assert "256 KiB shared" in command("inspect", "two.sprat").out
    assert "matmul" in command("inspect", "two.sprat", "--method", "one").out
    assert "is whole" in command("verify", "two.sprat").out


def test_the_command_fixes_a_value(command):
    assert '"axis"' in command("compile", save(LATE), "-o", "late.sprat", status=1).err
    np.save("axis.npy", [0])
    shown = command("compile", "model.onnx", "--value", "axis=axis.npy", "-o", "late.sprat").out
    assert "main(x: float32[n]) -> (y: float32[1,n])" in shown


def test_the_command_refuses_in_words(command):
    save(LAYER, w=LAYER_WEIGHT)
    assert (
        "is no context binary" in command("compile", "model.onnx", "-o", "model.onnx", status=1).err
    )
    assert "two methods" in command("compile", "model.onnx", "model.onnx", "-o", "m", status=2).err
    command("compile", "model.onnx", "-o", "m.sprat")
    assert "verify its ONNX model" in command("verify", "m.sprat", "--layers", status=1).err
    assert "pin" in command("run", "m.sprat", "--random", "--pin", "y=cpu", status=1).err


@pytest.mark.models
def test_a_model_over_four_gibibytes(folder):
    rows, width, tables = 90_000, 4096, 3
    lookups = " ".join(f"r{n} = Gather(t{n}, ids)" for n in range(tables))
    graph = f"(int64[n] ids) => (float[n,8] y) {{ {lookups} s = Sum(r0, r1, r2) y = MatMul(s, w) }}"
    model = parse(graph, w=(weight := random(width, 8)))
    ids = [0, rows // 2, rows - 1]
    data = np.memmap("tables.bin", np.float32, "w+", shape=(tables, rows, width))
    data[:, ids] = random(tables, len(ids), width)
    data.flush()
    for n in range(tables):
        table = model.graph.initializer.add(
            name=f"t{n}", dims=[rows, width], data_type=onnx.TensorProto.FLOAT
        )
        table.data_location = onnx.TensorProto.EXTERNAL
        for key, value in (("location", "tables.bin"), ("offset", n * data[0].nbytes)):
            table.external_data.add(key=key, value=str(value))
    Path("large.onnx").write_bytes(model.SerializeToString())
    try:
        sprat.load("large.onnx").save("large.sprat")
        assert sprat.binary.verify("large.sprat").size > 2**32
        expected = data[:, ids].sum(axis=0) @ weight
        np.testing.assert_allclose(
            sprat.load("large.sprat").run({"ids": ids})[0], expected, atol=1e-2
        )
    finally:
        for name in ("tables.bin", "large.sprat"):
            Path(name).unlink(missing_ok=True)
