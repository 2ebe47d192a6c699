"""The one place that orders the steps of `sprat quantize`."""

from dataclasses import dataclass
from pathlib import Path

from sprat._errors import refusal
from sprat._quantize import float_nodes, folding
from sprat._quantize.calibration import Watch, calibrate, lowest_inputs
from sprat._quantize.dynamic import is_linear_layer, quantize_dynamic
from sprat._quantize.files import check_destination, replace_model
from sprat._quantize.graph import Graph, Node
from sprat._quantize.layers import Layer
from sprat._quantize.masks import drop_nan_guards, find_masks
from sprat._quantize.noise import measure_noise
from sprat._quantize.prepare import prepare
from sprat._quantize.ranges import plan_ranges, what_to_watch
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


def quantize_file(
    source: Path,
    destination: Path,
    shapes: dict[str, list[int]],
    samples: Samples | None,
    settings: Settings,
) -> Report:
    """Only dynamic quantisation does without samples."""
    check_destination(destination, source)
    graph = prepare(source, shapes, settings.keep_float)
    lowest = lowest_inputs(samples or ())
    folding.fold_constants(graph)
    folding.fold_into_layers(graph)
    if settings.dynamic:
        quantized, layers, reasons = _dynamic(graph, lowest, samples, settings)
    else:
        assert samples is not None
        quantized, layers, reasons = _static(graph, lowest, samples, settings)
    if not layers:
        raise _nothing_to_quantize(source, reasons, settings)

    outputs = measure_noise(graph, quantized, layers, samples, settings.threads) if samples else {}
    layers.sort(
        key=lambda x: next(r for r in (x.alone_db, x.total_db, x.weight_db) if r is not None)
    )
    data = replace_model(quantized, destination, source, external_data=settings.external_data)
    return Report(layers, outputs, reasons, data)


def _static(
    graph: Graph, lowest: dict[str, float], samples: Samples, settings: Settings
) -> tuple[Graph, list[Layer], dict[Node, str]]:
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
    plan = plan_ranges(graph, nodes, masks, watch, observed, settings)
    return *quantize_static(graph, plan, masks, observed.means, settings), reasons


def _dynamic(
    graph: Graph, lowest: dict[str, float], samples: Samples | None, settings: Settings
) -> tuple[Graph, list[Layer], dict[Node, str]]:
    chosen = chosen_nodes(graph, settings.keep_float)
    linear = [node for node in graph.nodes if is_linear_layer(graph, node)]
    nodes = [node for node in linear if node not in chosen]
    reasons = {node: float_nodes.CHOSEN for node in linear if node in chosen}
    reasons |= {
        n: float_nodes.HAS_SUBGRAPHS for n in graph.nodes if n.op in float_nodes.CONTROL_FLOW
    }
    plain = folding.with_separate_biases(graph)
    watch = Watch(masked=find_masks(plain, lowest).tensors, layers=nodes)
    means = calibrate(plain, watch, samples, settings.threads).means if samples else {}
    quantized, layers = quantize_dynamic(graph, nodes, means, settings)
    graph.nodes, graph.names = plain.nodes, plain.names
    return folding.with_separate_biases(quantized), layers, reasons


def _nothing_to_quantize(source: Path, reasons: dict[Node, str], settings: Settings) -> Exception:
    if reasons:
        node, reason = next(iter(reasons.items()))
        cause = f'{node.op} "{node.name}" stays in float, since {reason}'
    elif settings.dynamic:
        cause = "it has no MatMul or Gemm with a float32 weight; leave out --dynamic"
    else:
        cause = "no node computes float32 numbers; export the model in float32"
    return refusal("unsupported", f"{source}: there is nothing to quantise: {cause}")
