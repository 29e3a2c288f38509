"""Imports run one way, and every public name is documented."""

import ast
import inspect
import re
from importlib.util import resolve_name
from typing import Unpack, get_args, get_origin

import pytest

import chainwatch
from chainwatch.reporting.figures.options import CornerOptions
from support.processes import ROOT

PACKAGE_DIRECTORY = ROOT / "src" / "chainwatch"
ORDER = [
    "common",
    "stats",
    "accumulator",
    "convergence",
    "sources",
    "reporting",
    "monitor",
    "posterior",
    "steering",
    "callback",
    "watcher",
    "cli",
]


def find_imported_packages(source, package_name):
    """Return the packages of chainwatch that ``source``, a module in ``package_name``, imports."""
    module_names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            module_names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base_name = resolve_name("." * node.level + (node.module or ""), package_name)
            module_names += [f"{base_name}.{alias.name}" for alias in node.names]
    # The top level, with its public names, depends on every package.
    split_names = [[*name.split("."), "the top level"] for name in module_names]
    return {parts[1] for parts in split_names if parts[0] == "chainwatch"} - {"__version__"}


def get_written_docstring(value):
    """Unlike ``__doc__``, this is None for a dataclass that has only the generated text."""
    return ast.get_docstring(ast.parse(inspect.getsource(value)).body[0])


def list_keyword_names(function):
    """Return the names of the parameters, including those in an unpacked TypedDict."""
    names = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            assert get_origin(parameter.annotation) is Unpack
            names += get_args(parameter.annotation)[0].__optional_keys__
        else:
            names.append(parameter.name)
    return names


@pytest.mark.parametrize(
    "statement",
    [
        "from chainwatch.cli.main import main",
        "import chainwatch.cli.main",
        "from chainwatch import cli",
        "from .. import cli",
        "from ..cli import main",
        "def load():\n    import chainwatch.cli as command_line",
    ],
)
def test_import_finder_detects_each_form(statement):
    assert find_imported_packages(statement, "chainwatch.stats") == {"cli"}


def test_import_order_lists_every_package():
    assert {path.parent.name for path in PACKAGE_DIRECTORY.glob("*/__init__.py")} == set(ORDER)


@pytest.mark.parametrize("package", ORDER)
def test_package_imports_only_from_earlier_packages(package):
    allowed_packages = set(ORDER[: ORDER.index(package) + 1])
    for path in (PACKAGE_DIRECTORY / package).rglob("*.py"):
        package_name = ".".join(path.parent.relative_to(PACKAGE_DIRECTORY.parent).parts)
        assert find_imported_packages(path.read_text(), package_name) <= allowed_packages, path


@pytest.mark.parametrize("name", chainwatch.__all__)
def test_public_name_has_example_and_is_in_manual(name):
    assert ">>> " in get_written_docstring(getattr(chainwatch, name))
    manual = (ROOT / "docs" / "api.md").read_text()
    assert re.search(rf"`(chainwatch\.)?{name}[`(]", manual)


@pytest.mark.parametrize("name", chainwatch.__all__)
def test_public_docstring_describes_every_argument(name):
    value = getattr(chainwatch, name)
    docstring = get_written_docstring(value)
    # In NumPy's format, an entry is a line of names, before an optional colon and type.
    entries = re.findall(r"^([\w, ]+?)(?: : .*)?$", docstring, re.MULTILINE)
    documented_names = {item for entry in entries for item in entry.split(", ")}
    documented_names.update(re.findall(r"``(\w+)``", docstring.partition("**options")[2]))
    if "`corner.corner`" in docstring:
        documented_names.update(CornerOptions.__optional_keys__)
    assert set(list_keyword_names(value)) - documented_names == set()
