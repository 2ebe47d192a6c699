"""sprat profile"""

from pathlib import Path
from typing import Annotated

import typer

from sprat._cli import options, terminal, units
from sprat._cli.destinations import check_destinations
from sprat._cli.loading import load_model, placement_from, ready_inputs
from sprat._cli.profiling.runs import profile_runs
from sprat._cli.profiling.summary import summarise
from sprat._cli.profiling.tables import show_profile
from sprat._cli.profiling.trace import write_trace
from sprat._cli.report_page import write_page

EXAMPLE = "Example: sprat profile model.onnx --backends vulkan,cpu --html report.html"


def profile(
    model: options.ModelPath,
    input_files: options.InputFiles = None,
    seed: options.Seed = 0,
    sizes: options.Sizes = None,
    shapes: options.Shapes = None,
    runs: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="Profile so many runs, and show the fastest.",
            show_default="3 to 200, for 2 seconds",
        ),
    ] = None,
    top: Annotated[
        int, typer.Option(min=0, metavar="N", help="The rows of each table; 0 for all.")
    ] = 10,
    trace: Annotated[
        Path | None,
        typer.Option(metavar="FILE", readable=False, help="Write a trace for Perfetto."),
    ] = None,
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE", readable=False, help="Write a report page."),
    ] = None,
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
    """Show where a run's time goes: by operator, node and part."""
    check_destinations({"--trace": trace, "--html": html}, [model], [*(input_files or ()), groups])
    loaded = load_model(
        model,
        threads=threads,
        method=method,
        cache=cache,
        backends=backends,
        precision=precision,
        placement=placement_from(groups, pins, exclusions, keep_small_parts, keep_fp32),
        sizes=sizes,
        shapes=shapes,
    )
    inputs = ready_inputs(loaded, input_files, seed)
    with terminal.working("Profiling"):
        run = profile_runs(loaded.model, inputs, runs)
    with terminal.working("Measuring the hardware's limits"):
        summary = summarise(loaded, inputs, run)

    # The files come first, so that a pipe which closes early does not lose them.
    if trace:
        write_trace(trace, str(model), run.record, summary)
        terminal.note(f"Wrote {trace}; open it at ui.perfetto.dev")
    if html:
        write_page(html, loaded.model, run.record, summary, title=str(model))
        terminal.note(f"Wrote {html}")
    if (trace or html) and not run.record["has_all_events"]:
        kept = len(run.record["events"])
        terminal.note(f"The timeline ends after {kept} events; the tables cover the whole run.")

    if as_json:
        terminal.print_json(summary)
    else:
        processor = f"cpu ({units.counted(loaded.threads, 'thread')}, {summary['isa']})"
        places = [processor if name == "cpu" else name for name in summary["limits"]]
        show_profile(f"{model} on {' and '.join(places) or processor}", summary, top)
