"""Whatever `surface.txt` lists keeps working, and nothing becomes public unlisted.

`python -m tests.release.test_surface` prints today's list.
"""

import argparse
import ast
import inspect
import pkgutil
import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import fastimb
from fastimb import cli
from fastimb._jobs.methods import METHODS

LISTED = Path(__file__).with_name("surface.txt")
RESULTS = ("Comparison", "Realism", "Resampled")
RESULTS += ("Classes", "ClassNeighbors", "Dataset", "Pool", "Search", "Workload")
# Of a class that lives here, only the members that its docstring lists are public.
ENGINE = ("fastimb._engine", "fastimb._planning")
EXTRAS = {"fastimb.torch": "torch", "fastimb.spark": "pyspark"}
SKIPPED = tuple(module for module, package in EXTRAS.items() if not find_spec(package))


def public_modules(package=fastimb):
    yield package
    for found in pkgutil.iter_modules(getattr(package, "__path__", []), f"{package.__name__}."):
        if "._" not in found.name and found.name not in SKIPPED:
            yield from public_modules(import_module(found.name))


def signature(function):
    """With no annotations, which no caller depends on."""
    given = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in given if each.name != "self"]
    return str(inspect.Signature(bare))


def is_ours(thing):
    thing = getattr(thing, "func", getattr(thing, "fget", getattr(thing, "fn", thing)))
    return (getattr(thing, "__module__", None) or "").startswith("fastimb")


def documented_members(kind):
    sections = re.findall(r"(?s)(?:Attributes|Methods)\n-+\n(.*?)(?:\n\n|$)", inspect.getdoc(kind))
    for name, call in re.findall(r"(?m)^(\w+)(\(.*\))?", "\n".join(sections)):
        if call:
            taken = list(inspect.signature(getattr(kind, name)).parameters)[1:]
            assert call == f"({', '.join(taken[: len(re.findall(r'[a-z_]+', call))])})"
        else:
            assert name in kind.__annotations__ or hasattr(kind, name)
        yield name + call


def documented_attributes(kind):
    section = re.search(r"(?s)\nAttributes\n-+\n(.*?)(?:\n\n|$)", inspect.getdoc(kind))
    for names in re.findall(r"(?m)^\w+(?:, \w+)*", section[1] if section else ""):
        yield from names.split(", ")


def lines_of(name, thing):
    if not inspect.isclass(thing):
        yield name + (signature(thing) if callable(thing) else "")
        return
    is_only_received = issubclass(thing, Exception) or thing.__name__ in RESULTS
    yield name + ("" if is_only_received else signature(thing))
    if thing.__module__.startswith(ENGINE):
        yield from (f"{name}.{member}" for member in documented_members(thing))
        return
    attributes = list(documented_attributes(thing))
    if attributes:
        yield f"{name} has {', '.join(attributes)}"
    for member in dir(thing):
        held = inspect.getattr_static(thing, member)
        if member[0] != "_" and not member.endswith("_request") and is_ours(held):
            yield f"{name}.{member}" + (signature(held) if inspect.isfunction(held) else "")


def surface():
    for module in public_modules():
        for name in module.__all__:
            thing, path = getattr(module, name), f"{module.__name__}.{name}"
            yield from [path] if module is fastimb else lines_of(path, thing)
    yield f"fastimb.{fastimb.resample_file.__name__}"
    for name, command in cli._COMMANDS.items():
        command.add_arguments(parser := argparse.ArgumentParser(add_help=False))
        yield f"$ fastimb {name}"
        for action in parser._actions:
            flag = " ".join(action.option_strings) or action.metavar
            yield f"$ fastimb {name} {flag} = {action.default!r}"
            yield from (f"$ fastimb {name} {flag} {choice}" for choice in action.choices or ())
    yield from (f"$ fastimb resample --method {name}" for name in METHODS)


def test_the_public_surface_is_the_listed_one():
    listed = [line for line in LISTED.read_text().splitlines() if not line.startswith(SKIPPED)]
    assert sorted(line for line in surface() if not line.startswith(SKIPPED)) == sorted(listed)


def test_type_checkers_see_the_names_that_load_on_first_use():
    stub = ast.parse(Path(fastimb.__file__).with_suffix(".pyi").read_text())
    imports = [node for node in stub.body if isinstance(node, ast.ImportFrom)]
    typed = {alias.asname: node.module for node in imports for alias in node.names}
    assert typed == fastimb._HOME | dict.fromkeys(fastimb._MODULES)


if __name__ == "__main__":
    print(*surface(), sep="\n")
