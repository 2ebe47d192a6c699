"""The one place that orders the steps of `sprat quantize`."""

from dataclasses import dataclass
from pathlib import Path

from sprat._errors import refusal
from sprat._files import check_destination
from sprat._quantize import float_nodes, folding
from sprat._quantize.blocks import quantize_blocks
from sprat._quantize.calibration import Watch, calibrate, lowest_inputs
from sprat._quantize.dynamic import is_linear_layer, quantize_dynamic
from sprat._quantize.files import replace_model
from sprat._quantize.graph import Graph, Node
from sprat._quantize.layers import Layer
from sprat._quantize.masks import drop_nan_guards, find_masks
from sprat._quantize.noise import measure_noise
from sprat._quantize.prepare import prepare
from sprat._quantize.ranges import Planner, what_to_watch
from sprat._quantize.sample import Samples
from sprat._quantize.selection import chosen_nodes
from sprat._quantize.settings import Settings
from sprat._quantize.static import quantize_static


@dataclass(frozen=True)
class Report:
    # Worst first.
    layers: list[Layer]
    # The signal-to-noise ratio of each float32 output, in decibels.
    outputs: dict[str, float]
    left_in_float: dict[Node, str]
    external_data: Path | None


@dataclass(frozen=True)
class _Outcome:
    # The float model, with the same names for its tensors.
    reference: Graph
    quantized: Graph
    layers: list[Layer]
    left_in_float: dict[Node, str]


def quantize_file(
    source: Path,
    destination: Path,
    shapes: dict[str, list[int]],
    samples: Samples | None,
    settings: Settings,
) -> Report:
    """Only static quantisation needs samples."""
    check_destination(destination, source, "an ONNX file")
    graph = prepare(source, shapes, settings.keep_float)
    lowest = lowest_inputs(samples or ())
    folding.fold_constants(graph)
    folding.fold_into_layers(graph)
    if settings.weight_bits:
        outcome = _in_blocks(graph, settings)
    else:
        outcome = (_dynamic if settings.dynamic else _static)(
            graph, lowest, samples or (), settings
        )
    quantized, layers = outcome.quantized, outcome.layers
    if not layers:
        raise _nothing_to_quantize(source, outcome.left_in_float, settings)

    outputs = {}
    if samples:
        outputs = measure_noise(outcome.reference, quantized, layers, samples, settings.threads)
    data = replace_model(quantized, destination, source, external_data=settings.external_data)
    return Report(sorted(layers, key=Layer.clarity), outputs, outcome.left_in_float, data)


def _static(
    graph: Graph, lowest: dict[str, float], samples: Samples, settings: Settings
) -> _Outcome:
    folding.biased_products_as_gemm(graph)
    graph.remove_unread()
    chosen, masks = chosen_nodes(graph, settings.keep_float), find_masks(graph, lowest)
    drop_nan_guards(graph, masks, chosen | masks.unsafe)
    nodes, reasons = float_nodes.split_nodes(graph, chosen, masks)
    watch = what_to_watch(graph, nodes, masks, settings.activation_bits)
    observed = calibrate(graph, watch, samples, settings.threads)
    for node in graph.nodes:
        if node in nodes and observed.unbounded.intersection(node.inputs + node.outputs):
            nodes.remove(node)
            reasons[node] = float_nodes.HOLDS_HUGE
    plan = Planner(graph, nodes, masks, watch, observed, settings).run()
    quantized, layers = quantize_static(graph, plan, masks, observed.means, settings)
    return _Outcome(graph, quantized, layers, reasons)


def _linear_layers(graph: Graph, settings: Settings) -> tuple[list[Node], dict[Node, str]]:
    """Those to quantise, and why others are left."""
    chosen, nodes, reasons = chosen_nodes(graph, settings.keep_float), [], {}
    for node in graph.nodes:
        if node.op in float_nodes.CONTROL_FLOW:
            reasons[node] = float_nodes.HAS_SUBGRAPHS
        elif is_linear_layer(graph, node) and node in chosen:
            reasons[node] = float_nodes.CHOSEN
        elif is_linear_layer(graph, node):
            nodes.append(node)
    return nodes, reasons


def _in_blocks(graph: Graph, settings: Settings) -> _Outcome:
    nodes, reasons = _linear_layers(graph, settings)
    quantized, layers = quantize_blocks(graph, set(nodes), settings)
    return _Outcome(graph, quantized, layers, reasons)


def _dynamic(
    graph: Graph, lowest: dict[str, float], samples: Samples, settings: Settings
) -> _Outcome:
    nodes, reasons = _linear_layers(graph, settings)
    watch = Watch(masked=find_masks(graph, lowest).tensors, layers=nodes)
    reference = folding.with_separate_biases(graph)
    means = calibrate(reference, watch, samples, settings.threads).means if samples else {}
    quantized, layers = quantize_dynamic(graph, nodes, means, settings)
    return _Outcome(reference, folding.with_separate_biases(quantized), layers, reasons)


def _nothing_to_quantize(source: Path, reasons: dict[Node, str], settings: Settings) -> Exception:
    if reasons:
        node, reason = next(iter(reasons.items()))
        cause = f'{node.op} "{node.name}" stays in float, since {reason}'
    elif settings.dynamic or settings.weight_bits:
        option = "--dynamic" if settings.dynamic else "--weight-bits"
        cause = f"it has no MatMul or Gemm with a float32 weight; leave out {option}"
    else:
        cause = "it does no arithmetic in float32; if it has another type, export it in float32"
    return refusal("unsupported", f"{source}: there is nothing to quantise: {cause}")
