"""What each step of a run stands for: work or overhead, and whose."""

from collections.abc import Sequence

from sprat._records import DetailedStep

LAYOUT = "layout copies"
CONVERSION = "Q/DQ conversions"
#: What the time outside steps is shown as. All else is the runtime's.
KINDS_OF_ACTIVITY = {
    "upload": "uploads",
    "download": "downloads",
    "launch": "launching and waiting",
    "profiling": "profiling itself",
}
RUNTIME = "runtime"

_MOVES = {"copy", "transpose", "pack", "pad", "reshape", "broadcast", "slice", "concat"}
_CONVERSIONS = {"quantize", "dequantize", "range", "dynamic_scale", "dynamic_zero_point", "center"}
_CONVERTING_OPERATORS = {"QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear"}
_PRODUCT_WORDS = ("Conv", "MatMul", "Gemm", "Attention", "Einsum", "LSTM", "GRU", "RNN")


def overhead_kind(step: DetailedStep) -> str | None:
    """None for a step that computes, whatever else is fused into it."""
    kernels = set(step["kernel"].split("+"))
    if kernels <= _MOVES:
        return LAYOUT
    # Besides the operator, "round" is how a product of narrow weights quantises its input.
    if kernels == {"round"} and any(map(_is_product, step["operators"])):
        return CONVERSION
    return CONVERSION if kernels & _CONVERSIONS and kernels <= _CONVERSIONS | {"cast"} else None


def moved_bytes(step: DetailedStep) -> int:
    read, written = step["read_bytes"], step["written_bytes"]
    if step["kernel"].startswith(("gather", "slice")):
        return 2 * written  # It reads only what it picks.
    return read + written


def paying_nodes(step: DetailedStep) -> Sequence[int]:
    """The positions of those of its nodes that share its time, equally."""
    operators = list(enumerate(step["operators"]))
    products = [index for index, name in operators if step["flops"] and _is_product(name)]
    computing = [index for index, name in operators if name not in _CONVERTING_OPERATORS]
    return products or computing or range(len(operators))


def name_of(step: DetailedStep) -> str:
    return step["nodes"][paying_nodes(step)[0]] if step["nodes"] else step["kernel"]


def has_several_products(step: DetailedStep) -> bool:
    """Then only the sum of their arithmetic and data is known."""
    return sum(map(_is_product, step["operators"])) > 1


def label_of(step: DetailedStep) -> str:
    """Its name, unless no one node can stand for it, as for an NPU's whole graph."""
    others = len(step["nodes"]) - 1
    if others > 0 and (has_several_products(step) or step["backend"] == "qnn"):
        return f"{name_of(step)} and {others} more"
    return name_of(step)


def _is_product(operator: str) -> bool:
    return any(word in operator for word in _PRODUCT_WORDS)
