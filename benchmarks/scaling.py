"""Time the import, passes and partitioning of long chains, at 10,000 and 100,000 nodes."""

import argparse
import multiprocessing
import statistics
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import onnx

import sprat

BACKENDS = ["reference:name=npu:max_rank=4:refuse=erf", "cpu"]
PHASES = ("import", "passes", "partition")
CONSTANTS: dict[str, Any] = {
    "split": np.full(5, 2, np.int64),
    "merged": np.array([4, 8], np.int64),
    "w": np.eye(8, dtype=np.float32),
    "scale": np.array(0.1, np.float32),
    "zero": np.array(3, np.uint8),
}
# Each is repeated. An operator takes the result before it, and "start" is the repeat's input.
PATTERNS: dict[str, list[tuple[str, list[str], dict[str, Any]]]] = {
    "one part": [("MatMul", ["w"], {}), ("Tanh", [], {}), ("Add", ["start"], {})],
    "quantised": [
        ("QuantizeLinear", ["scale", "zero"], {}),
        ("DequantizeLinear", ["scale", "zero"], {}),
        ("MatMul", ["w"], {}),
    ],
    "a refusal in every 3 nodes": [("MatMul", ["w"], {}), ("Erf", [], {}), ("Add", ["start"], {})],
    "a rank-5 shuffle and a refusal in every 4": [
        ("Reshape", ["split"], {}),
        ("Transpose", [], {"perm": [4, 2, 0, 3, 1]}),
        ("Reshape", ["merged"], {}),
        ("Erf", [], {}),
    ],
}


def chain(pattern: str, length: int) -> bytes:
    nodes: list[onnx.NodeProto] = []
    last = "x"
    while len(nodes) < length:
        start = last
        for operator, others, attributes in PATTERNS[pattern]:
            operands = [last, *(start if name == "start" else name for name in others)]
            last = f"v{len(nodes)}"
            nodes.append(onnx.helper.make_node(operator, operands, [last], **attributes))
    first, final = (
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [4, 8])
        for name in ("x", last)
    )
    constants = [onnx.numpy_helper.from_array(array, name) for name, array in CONSTANTS.items()]
    graph = onnx.helper.make_graph(nodes, "chain", [first], [final], constants)
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 18)])
    return bytes(model.SerializeToString())


def seconds_for(model: bytes) -> float:
    profile = sprat.Profile()
    sprat.load(model, backends=BACKENDS, threads=1, profile=profile)
    return sum(profile.phases[phase] for phase in PHASES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="each in a fresh process")
    rounds = parser.parse_args().rounds
    print("| Chain | 10,000 nodes, s | 100,000 nodes, s | Ratio |\n|---|--:|--:|--:|")
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as processes:
        for pattern in PATTERNS:
            models = [chain(pattern, length) for length in (10_000, 100_000)]
            times = list(processes.map(seconds_for, models * rounds))
            short, long = statistics.median(times[0::2]), statistics.median(times[1::2])
            print(f"| {pattern} | {short:.2f} | {long:.2f} | {long / short:.1f} |", flush=True)


if __name__ == "__main__":
    main()
