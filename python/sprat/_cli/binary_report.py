"""Shows what a context binary says of itself."""

import dataclasses
from collections import Counter
from collections.abc import Sequence

from sprat._cli import terminal, units
from sprat._tensor_spec import TensorSpec
from sprat.binary import Section, Summary


def specs_as_json(specs: Sequence[TensorSpec]) -> list[dict[str, object]]:
    return [
        {"name": spec.name, "dtype": spec.dtype.name, "shape": spec.shape}
        | {key: True for key in ("is_sequence", "is_optional") if getattr(spec, key)}
        for spec in specs
    ]


def _section_as_json(section: Section) -> dict[str, object]:
    facts = dataclasses.asdict(section)
    return {"bytes" if key == "size" else key: value for key, value in facts.items()}


def binary_as_json(summary: Summary) -> dict[str, object]:
    return {
        "version": summary.version,
        "bytes": summary.size,
        "structure_bytes": summary.structure_size,
        "methods": {
            name: {"inputs": specs_as_json(inputs), "outputs": specs_as_json(summary.outputs[name])}
            for name, inputs in summary.inputs.items()
        },
        "needs": [
            {"backend": name, "has_fallback": spare} for name, spare in summary.needs.items()
        ],
        "options": summary.options,
        "has_self_test": summary.has_self_test,
        "sections": [_section_as_json(section) for section in summary.sections],
    }


def show_binary(title: str, summary: Summary) -> None:
    terminal.heading(f"{title} ({units.byte_size(summary.size)}, format {summary.version})")
    rows = []
    for name, inputs in summary.inputs.items():
        takes, gives = (", ".join(map(str, specs)) for specs in (inputs, summary.outputs[name]))
        rows.append(["method", f"{name}({takes}) -> ({gives})"])
    for name, has_fallback in summary.needs.items():
        rows.append(["needs", name + (", or else the CPU" if has_fallback else "")])
    rows += [["option", f"{name}: {value}"] for name, value in summary.options if name != "backend"]
    # Each back end and each fallback has sections of its own.
    weights: Counter[str] = Counter()
    for section in summary.sections:
        if not section.is_self_test:
            weights["shared" if section.method is None else f"of {section.method}"] += section.size
    spare = ", with the CPU fallback's" if any(summary.needs.values()) else ""
    rows += [["weights", f"{units.byte_size(size)} {who}{spare}"] for who, size in weights.items()]
    samples = [section.size for section in summary.sections if section.is_self_test]
    rows += [["self-test", f"{units.byte_size(size)} of samples"] for size in samples]
    terminal.table(rows)
