"""sprat bench"""

import math
from typing import Annotated

import typer

from sprat import _core
from sprat._cli import options, terminal, units
from sprat._cli.gpu_report import measure_gpu, show_gpu
from sprat._cli.loading import load_model, placement_from, ready_inputs
from sprat._cli.timing import measure_latency

EXAMPLE = "Example: sprat bench model.onnx --threads 2 --size batch=8"


def bench(
    model: options.ModelPath,
    input_files: options.InputFiles = None,
    seed: options.Seed = 0,
    sizes: options.Sizes = None,
    shapes: options.Shapes = None,
    seconds: Annotated[float, typer.Option(metavar="S", help="How long to measure for.")] = 2,
    threads: options.Threads = None,
    method: options.MethodName = None,
    cache: options.Cache = None,
    backends: options.Backends = None,
    precision: options.Precision = None,
    keep_fp32: options.KeepFp32 = None,
    groups: options.GroupsFile = None,
    pins: options.Pins = None,
    exclusions: options.Exclusions = None,
    keep_small_parts: options.KeepSmallParts = False,
    as_json: options.Json = False,
) -> None:
    """Time a model, on given or random inputs."""
    if not 0 <= seconds < math.inf:
        raise terminal.usage_error("--seconds", f"expected 0 or more, got {seconds:g}")
    placement = placement_from(groups, pins, exclusions, keep_small_parts, keep_fp32)
    loaded = load_model(
        model,
        threads=threads,
        method=method,
        cache=cache,
        backends=backends,
        precision=precision,
        placement=placement,
        sizes=sizes,
        shapes=shapes,
    )
    inputs = ready_inputs(loaded, input_files, seed)
    input_shapes = {name: list(array.shape) for name, array in inputs.items()}

    with terminal.working("Measuring"):
        latency = measure_latency(loaded.model, inputs, seconds)
        gpu = measure_gpu(loaded.model, inputs, latency.first_statistics)
        limit = _core.measure_peak_gflops(loaded.threads)
    flops = loaded.native.describe(input_shapes)["flops"]
    gflops = None if flops is None else flops / latency.median / 1e9

    if as_json:
        terminal.print_json(
            {
                "isa": _core.cpu_isa(),
                "threads": loaded.threads,
                "shapes": input_shapes,
                "load_seconds": loaded.seconds,
                "first_run_seconds": latency.first,
                "runs": latency.runs,
                "min_seconds": latency.fastest,
                "median_seconds": latency.median,
                "p90_seconds": latency.p90,
                "flops": flops,
                "gflops": gflops,
                "limit_gflops": limit,
                "gpu": gpu,
            }
        )
        return

    spread = f"min {units.duration(latency.fastest)}, p90 {units.duration(latency.p90)}"
    rows = [
        ["load", units.duration(loaded.seconds)],
        ["first run", units.duration(latency.first)],
        ["latency", f"{units.duration(latency.median)} (median of {latency.runs}; {spread})"],
    ]
    if gflops and gpu:
        rows.append(["arithmetic", f"{gflops:.1f} GFLOP/s"])
    elif gflops:
        share = f"{gflops / limit:.0%} of the measured limit of {limit:.0f}"
        rows.append(["arithmetic", f"{gflops:.1f} GFLOP/s ({share})"])
    processor = f"{units.counted(loaded.threads, 'thread')} ({_core.cpu_isa()})"
    terminal.heading(f"{model} on {'Vulkan' if gpu else processor}")
    terminal.table(rows)
    if gpu:
        show_gpu(gpu)
