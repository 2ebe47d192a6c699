"""The arguments and options that several subcommands take."""

from pathlib import Path
from typing import Annotated, Any

import typer

from sprat._hub import local_path


def model_argument(kinds: str, metavar: str = "MODEL") -> Any:
    return typer.Argument(
        metavar=metavar,
        parser=local_path,
        help=f"{kinds}: a path, or hf://OWNER/REPO/FILE.",
        show_default=False,
    )


ModelPath = Annotated[Path, model_argument("An ONNX file or a context binary")]
OnnxPath = Annotated[Path, model_argument("An ONNX file")]
OnnxOutput = Annotated[
    Path,
    typer.Option("--output", "-o", metavar="FILE", help="The ONNX file to write.", readable=False),
]
ExternalData = Annotated[
    bool,
    typer.Option(
        "--external-data", help="Put the weights in a file beside it, as above 2 GB anyway."
    ),
]
Threads = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Threads to compute on.", show_default="all cores"),
]
Backends = Annotated[
    str | None,
    typer.Option(
        metavar="NAME,...",
        help="Back ends in order of preference: qnn, vulkan, cpu, reference. Options follow a "
        "name, as in qnn:soc=SM8650. Without cpu, nothing falls back to it.",
        show_default="cpu",
    ),
]
Precision = Annotated[
    str | None,
    typer.Option(
        metavar="fp32|fp16|bf16",
        help="fp16: a GPU holds tensors in 16 bits. bf16: the CPU multiplies in bfloat16.",
        show_default="fp32",
    ),
]
KeepFp32 = Annotated[
    list[str] | None,
    typer.Option(
        "--keep-fp32",
        metavar="NODES",
        help="Compute these nodes in fp32, whatever the precision or back end. Under fp16 or on "
        "the NPU, they move to the next back end.",
    ),
]
GroupsFile = Annotated[
    Path | None,
    typer.Option(
        "--groups",
        metavar="FILE",
        readable=False,
        help="JSON lists of nodes that each run in one part.",
    ),
]
Pins = Annotated[
    list[str] | None,
    typer.Option(
        "--pin", metavar="NODES=BACKEND", help="Run these nodes there. NODES may hold * and ?."
    ),
]
Exclusions = Annotated[
    list[str] | None,
    typer.Option("--exclude", metavar="NODES=BACKEND", help="Keep these nodes off that back end."),
]
KeepSmallParts = Annotated[
    bool,
    typer.Option(
        "--keep-small-parts", help="Delegate even parts too small to repay their transfers."
    ),
]
MethodName = Annotated[
    str | None, typer.Option("--method", metavar="NAME", help="Which of a binary's methods.")
]
Cache = Annotated[
    Path | None,
    typer.Option(
        metavar="FOLDER", readable=False, help="Keep the compiled model there, for next time."
    ),
]
DumpPasses = Annotated[
    Path | None, typer.Option(metavar="FOLDER", help="Write the graph there after each pass.")
]
InputFiles = Annotated[
    list[str] | None,
    typer.Option(
        "--input",
        "-i",
        metavar="[NAME=]FILE",
        help="An input, from a .npy, .npz or .pb file or a picture. NAME can be left out for a "
        "model with one input, and for a .npz file whose arrays bear the inputs' names.",
    ),
]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The seed of random inputs.")]
Sizes = Annotated[
    list[str] | None,
    typer.Option("--size", metavar="NAME=N", help="A dynamic size, such as batch=4."),
]
Shapes = Annotated[
    list[str] | None,
    typer.Option("--shape", metavar="[NAME=]N,...", help="An input's whole shape."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
