"""The public names and flags are frozen, documented and typed."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import sprat
from public_interface import breaks, current_facts, pinned_facts, public_objects
from sprat import _core

PACKAGE = Path(sprat.__file__).parent


def test_nothing_that_was_public_has_changed():
    """To pin additions, run `python tests/python/public_interface.py`."""
    assert len(pinned_facts()) > 500
    assert breaks(pinned_facts(), current_facts()) == []


@pytest.mark.parametrize(
    ("later", "is_broken"),
    [
        (lambda source, threads=0, *, seed=None: None, False),
        (lambda source=None, threads=0: None, False),
        (lambda source: None, True),
        (lambda model, threads=0: None, True),
        (lambda source, threads=1: None, True),
        (lambda source, seed=None, threads=0: None, True),
        (lambda source, threads=0, *, seed: None, True),
    ],
    ids=["added", "relaxed", "removed", "renamed", "other default", "moved", "new demand"],
)
def test_only_additions_pass(monkeypatch, later, is_broken):
    monkeypatch.setattr(sprat, "load", lambda source, threads=0: None)
    pinned = current_facts()
    monkeypatch.setattr(sprat, "load", later)
    assert bool(breaks(pinned, current_facts())) == is_broken


def has_own_docstring(value):
    # A dataclass without one gets its signature.
    return bool(value.__doc__) and not value.__doc__.startswith(
        f"{getattr(value, '__name__', '')}("
    )


def test_every_public_name_has_a_docstring():
    kinds = (inspect.ismodule, inspect.isclass, inspect.isfunction, lambda v: type(v) is property)
    described = {
        path: has_own_docstring(value)
        for path, value in public_objects()
        if any(is_kind(value) for is_kind in kinds) and not path.endswith("__")
    }
    assert {"sprat.binary", "sprat.Error", "sprat.load", "sprat.Model.inputs"} <= described.keys()
    assert [path for path, has_one in described.items() if not has_one] == []


def test_load_describes_every_option():
    options = (re.fullmatch(r"sprat\.load: (\w+)=", fact) for fact in current_facts())
    described = re.findall(r"^\s+(\w+): ", sprat.load.__doc__, re.MULTILINE)
    assert {option[1] for option in options if option} <= set(described)


def test_the_manual_has_every_public_name():
    manual = "".join(page.read_text() for page in (Path(__file__).parents[2] / "docs").glob("*.md"))
    code = set(re.findall(r"\w+", "".join(re.findall(r"```.*?```|`[^`]*`", manual, re.DOTALL))))
    names = {path: path.rpartition(".")[2] for path, _ in public_objects()}
    missing = [path for path, name in names.items() if name not in code and "__" not in name]
    assert not missing, " ".join(missing)


def parameters_of(function):
    """How many go by position alone, and the names of the others."""
    arguments = function.args
    named = [each.arg for each in arguments.args + arguments.kwonlyargs if each.arg != "self"]
    return sum(each.arg != "self" for each in arguments.posonlyargs), named


def stub_functions(owner, body):
    for node in body:
        if isinstance(node, ast.ClassDef) and hasattr(owner, node.name):
            yield from stub_functions(getattr(owner, node.name), node.body)
        elif isinstance(node, ast.FunctionDef) and not node.decorator_list:
            yield node, getattr(owner, node.name)


def test_the_stub_has_the_extensions_parameters():
    """mypy's stubtest, in scripts/lint, compares the names but cannot read these."""
    stub = ast.parse((PACKAGE / "_core.pyi").read_text())
    declared, real = {}, {}
    for node, function in stub_functions(_core, stub.body):
        ((signature, *_),) = function.__nb_signature__
        # Types may be C++'s, and a default is a backslash and a number.
        header = re.sub(r"\\=?\d+", "...", signature.partition(" -> ")[0]).replace("::", ".")
        real[function.__qualname__] = parameters_of(ast.parse(f"{header}: ...").body[0])
        declared[function.__qualname__] = parameters_of(node)
    assert "Method.run" in real
    assert declared == real
