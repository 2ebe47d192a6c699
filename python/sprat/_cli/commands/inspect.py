"""sprat inspect"""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from sprat import _core, binary
from sprat._cli import options, terminal, units
from sprat._cli.binary_report import binary_as_json, show_binary, specs_as_json
from sprat._cli.dynamic_sizes import DynamicSizes
from sprat._cli.loading import load_model, placement_from
from sprat._cli.memory_report import show_memory
from sprat._cli.split_report import show_nodes, show_split
from sprat._core import Error
from sprat._element_types import STRING
from sprat._errors import refusal
from sprat._method import Method
from sprat._tensor_spec import TensorSpec, declared_type

if TYPE_CHECKING:
    from sprat._core import Description, Step

EXAMPLE = "Example: sprat inspect model.onnx --size batch=1"

_OF_A_COMPILE = {"operators", "highest_rank_before", "highest_rank_after", "parts", "broken_groups"}
_UNKNOWN = "depends on the inputs' sizes; see --size"
_COMPILED_LATE = (
    "This model's graph depends on its inputs' values or ranks, so it has no kernels or weights "
    "to show until it runs."
)


def inspect(
    model: options.ModelPath,
    sizes: options.Sizes = None,
    shapes: options.Shapes = None,
    steps: Annotated[
        bool, typer.Option("--steps", help="List each step with the nodes that it computes.")
    ] = False,
    nodes: Annotated[
        bool, typer.Option("--nodes", help="List each node with its back end and its refusals.")
    ] = False,
    graph: Annotated[
        bool, typer.Option("--graph", help="Print the optimised graph instead.")
    ] = False,
    as_json: options.Json = False,
    method: options.MethodName = None,
    threads: options.Threads = None,
    backends: options.Backends = None,
    precision: options.Precision = None,
    keep_fp32: options.KeepFp32 = None,
    groups: options.GroupsFile = None,
    pins: options.Pins = None,
    exclusions: options.Exclusions = None,
    keep_small_parts: options.KeepSmallParts = False,
    dump_passes: options.DumpPasses = None,
) -> None:
    """Show a model's inputs, outputs, kernels and memory, and how it is split."""
    if graph and (as_json or steps or nodes):
        raise terminal.usage_error(
            "--graph", "it cannot be combined with --json, --steps or --nodes"
        )
    summary = binary.describe(model) if _core.is_binary(str(model)) else None
    if summary and (graph or nodes):
        raise refusal("invalid_argument", f"{model}: --graph and --nodes need the ONNX file")
    if summary and not (method or sizes or shapes or threads or steps):
        # This much needs no device.
        if as_json:
            terminal.print_json(binary_as_json(summary))
        else:
            show_binary(str(model), summary)
            terminal.note("--method NAME loads it, and shows that method's kernels and memory.")
        return
    placement = placement_from(groups, pins, exclusions, keep_small_parts, keep_fp32)
    loaded = load_model(
        model,
        method=method,
        threads=threads,
        backends=backends,
        precision=precision,
        placement=placement,
        sizes=sizes,
        shapes=shapes,
        dump_passes=dump_passes,
        keeps_text=graph,
    )
    if graph:
        for line in loaded.native.text().rstrip("\n").split("\n"):
            terminal.say(line)
        return

    specs = loaded.model.inputs
    description = loaded.native.describe(_settled_shapes(specs, loaded.sizes))
    if not description["steps"] and not summary:
        try:
            loaded.native.text()
        except Error:
            terminal.note(_COMPILED_LATE)
    if as_json:
        ports = {"inputs": specs_as_json(specs), "outputs": specs_as_json(loaded.model.outputs)}
        facts = {k: v for k, v in description.items() if not summary or k not in _OF_A_COMPILE}
        terminal.print_json({**ports, "threads": loaded.threads, **facts})
        return
    _show_summary(loaded.model, description)
    show_memory(description["memory"], loaded.threads, {s["backend"] for s in description["steps"]})
    if description["parts"]:
        show_split(description)
    if nodes:
        show_nodes(description["parts"])
    if steps:
        _show_steps(description["steps"])


def _settled_shapes(specs: Sequence[TensorSpec], sizes: DynamicSizes) -> dict[str, list[int]]:
    shapes = {}
    for spec in specs:
        shape = sizes.shape_of(spec)
        if (
            shape is not None
            and spec.dtype != STRING
            and all(isinstance(size, int) for size in shape)
        ):
            shapes[spec.name] = [int(size) for size in shape]
    return shapes


def _show_summary(model: Method, description: "Description") -> None:
    for title, specs in (("Inputs", model.inputs), ("Outputs", model.outputs)):
        terminal.heading(title)
        terminal.table([[spec.name, declared_type(spec)] for spec in specs])

    operators = Counter(description["operators"])
    if operators:
        terminal.heading(f"Operators in the file ({units.counted(operators.total(), 'node')})")
        terminal.table([[str(count), name] for name, count in operators.most_common()], right=[0])

    kernels = Counter(_where(step) for step in description["steps"])
    terminal.heading(f"Kernels after compiling ({units.counted(kernels.total(), 'step')})")
    terminal.table([[str(count), *where] for where, count in kernels.most_common()], right=[0])

    flops = description["flops"]
    before, after = description["highest_rank_before"], description["highest_rank_after"]
    terminal.heading("Cost")
    terminal.table(
        [
            ["weights", units.byte_size(description["weight_bytes"])],
            *(
                [["highest rank", f"{before} as imported, {after} after compiling"]]
                if operators
                else []
            ),
            ["arithmetic", _UNKNOWN if flops is None else units.operation_count(flops)],
        ]
    )


def _show_steps(steps: Sequence["Step"]) -> None:
    terminal.heading("Steps")
    rows = [[str(n), *_where(step), ", ".join(step["nodes"])] for n, step in enumerate(steps)]
    terminal.table(rows, right=[0])


def _where(step: "Step") -> tuple[str, str]:
    return step["backend"], step["kernel"] + (" (plain loops)" if step["reference"] else "")
