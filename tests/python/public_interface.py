"""Lists the package's public names and the commands' flags, one fact on each line.

Run it to add the new ones to public_interface.txt. It never removes a line.
"""

import dataclasses
import enum
import inspect
import typing
from pathlib import Path

import typer

import sprat
import sprat.backend
from sprat._cli.app import app

PINNED = Path(__file__).with_suffix(".txt")
COMMANDS = typer.main.get_command(app).commands
REQUIRED = " is required"

# Only sprat makes the objects of its other classes, so their constructors are private.
MADE_BY_USERS = (sprat.Profile, sprat.Signal, sprat.TensorSpec, sprat.vulkan.Device)
PROTOCOLS = {
    f"__{name}__"
    for name in ("array", "contains", "enter", "exit", "getitem", "iter", "len", "setitem")
}


def public_objects(module=sprat):
    """Each module, class, function, member and constant, with its dotted name."""
    yield module.__name__, module
    # sprat.backend is imported on demand, so `import *` leaves it out.
    for name in [*module.__all__, *["backend"] * (module is sprat)]:
        value, path = getattr(module, name), f"{module.__name__}.{name}"
        if inspect.ismodule(value):
            yield from public_objects(value)
            continue
        yield path, value
        if inspect.isclass(value):
            fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
            members = {field.name: field for field in fields} | dict(vars(value))
            for member, content in members.items():
                if not member.startswith("_") or member in PROTOCOLS:
                    yield f"{path}.{member}", content


def flags_of(command):
    names = (name for each in command.params for name in (*each.opts, *each.secondary_opts))
    return {name for name in names if name.startswith("-")}


def python_facts():
    yield "sprat.__version__"
    for path, value in public_objects():
        yield path
        if (inspect.isfunction(value) and not path.endswith("__")) or value in MADE_BY_USERS:
            yield from (f"{path}: {fact}" for fact in _parameter_facts(value))


def _parameter_facts(function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, each in enumerate(parameters):
        if typing.get_origin(each.annotation) is typing.Unpack:
            (options,) = typing.get_args(each.annotation)
            yield from (f"{name}=" for name in options.__annotations__)
        elif each.kind is each.VAR_KEYWORD:
            yield "any keyword"
        else:
            yield f"{each.name}="
            if each.kind is not each.KEYWORD_ONLY:
                yield f"{each.name} is argument {position + 1}"
            if each.default is each.empty:
                yield each.name + REQUIRED
            else:
                yield f"{each.name} defaults to {each.default!r}"


def command_facts():
    yield from (f"sprat {flag}" for flag in flags_of(typer.main.get_command(app)))
    for name, command in COMMANDS.items():
        yield f"sprat {name}"
        yield from (f"sprat {name}: {fact}" for fact in _option_facts(command))


def _option_facts(command):
    hints, position = typing.get_type_hints(command.callback), 0
    for each in command.params:
        if each.opts[0].startswith("-"):
            label = each.opts[0]
            use = "" if each.is_flag else " VALUE"
            yield from (flag + use for flag in (*each.opts, *each.secondary_opts))
        else:
            label = f"argument {(position := position + 1)}"
            yield label
        if each.multiple or each.nargs == -1:
            yield f"{label} may be repeated"
        if each.required:
            yield label + REQUIRED
        elif each.default not in (None, False):
            yield f"{label} defaults to {each.default}"
        for kind in typing.get_args(hints[each.name]) or [hints[each.name]]:
            if isinstance(kind, enum.EnumType):
                yield from (f"{label} {choice.value}" for choice in kind)


def current_facts():
    return {*python_facts(), *command_facts()}


def pinned_facts():
    return set(PINNED.read_text().splitlines())


def breaks(pinned, current):
    """What would stop a user's program or script from working."""
    gone = [f"gone: {fact}" for fact in pinned - current if not fact.endswith(REQUIRED)]
    demands = [fact for fact in current - pinned if fact.endswith(REQUIRED)]
    return sorted(gone + [f"new: {fact}" for fact in demands if fact.partition(":")[0] in pinned])


if __name__ == "__main__":
    PINNED.write_text("".join(f"{fact}\n" for fact in sorted(pinned_facts() | current_facts())))
