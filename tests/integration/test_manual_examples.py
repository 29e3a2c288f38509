"""The examples of the manual and of the public docstrings run as they are written."""

import doctest
import os
import re
import subprocess
from importlib import import_module
from pathlib import Path

import emcee
import numpy as np
import pandas
import pytest

import chainwatch
from support.processes import PYTHON, ROOT
from support.synthetic import generate_ar1_chain, write_emcee

README = ROOT / "README.md"
TUTORIAL = ROOT / "docs" / "tutorial.md"


def extract_blocks(page, language):
    pattern = rf"^```{language}\n(.*?)^```"
    return re.findall(pattern, page.read_text(), re.DOTALL | re.MULTILINE)


def run_command(*command):
    """Return the output of a command that must succeed."""
    search_path = f"{Path(PYTHON).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": search_path, "MPLBACKEND": "agg"}
    result = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=900)
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


def run_shell_blocks(page):
    return run_command("bash", "-ec", "\n".join(extract_blocks(page, "sh")))


def list_reference_pages():
    pages = sorted((ROOT / "docs").glob("*.md"))
    return [page for page in pages if page != TUTORIAL and extract_blocks(page, "python")]


@pytest.mark.parametrize("page", list_reference_pages(), ids=lambda page: page.name)
def test_python_examples_of_page_converge(page, request):
    source = "\n".join(extract_blocks(page, "python"))
    if "pymc" in source:
        request.getfixturevalue("with_scipy")
    Path("example.py").write_text(source)
    # A script that does not import chainwatch would take 100,000 steps.
    runner = [PYTHON] if "chainwatch" in source else ["chainwatch", "run", "--discard", "200"]
    assert "| converged" in run_command(*runner, "example.py")


@pytest.mark.parametrize("name", ["command-line.md", "clusters.md"])
def test_shell_examples_of_page_succeed(converged_chain, name):
    chain, log_prob = converged_chain
    Path("fits").mkdir()
    for path in ("run.h5", "fits/1.h5"):
        write_emcee(path, chain[..., :2], log_prob)
    assert re.search(r"(\||\.h5) +converged", run_shell_blocks(ROOT / "docs" / name))


def test_readme_leads_from_script_to_table():
    Path("fit.py").write_text("\n".join(extract_blocks(README, "python")))
    assert "| converged" in run_shell_blocks(README)
    assert "$m$ & " in Path("table.tex").read_text()


def test_tutorial_gives_results_that_it_describes():
    for source in extract_blocks(TUTORIAL, "python"):
        file_name = source.splitlines()[0].removeprefix("# ")
        Path(file_name).write_text(source)
    output = run_shell_blocks(TUTORIAL)
    assert re.search(r"^True \d{4} \d+$", output, re.MULTILINE)
    assert "not converged (gave_up)" in output
    assert re.search(r"^[\w-]+ \(5,\)$", output, re.MULTILINE)
    assert chainwatch.check("script.h5").steps < 5000
    assert Path("watched.png").exists()


class ExpectedOutputChecker(doctest.OutputChecker):
    """An example that shows no output may print anything, but must not raise."""

    def check_output(self, expected, actual, flags):
        return not expected or super().check_output(expected, actual, flags)


def list_modules_with_examples():
    source_directory = ROOT / "src"
    paths = sorted(path for path in source_directory.rglob("*.py") if ">>> " in path.read_text())
    return [".".join(path.relative_to(source_directory).with_suffix("").parts) for path in paths]


@pytest.mark.parametrize("module_name", list_modules_with_examples())
def test_docstring_examples_of_module_pass(module_name):
    """The examples may use the public names, and a converged unit Gaussian of two parameters."""
    np.random.seed(0)
    Path("fits").mkdir()
    for path in ("run.h5", "fits/1.h5"):
        write_emcee(path, *generate_ar1_chain((3000, 32, 2)))
    namespace = {name: getattr(chainwatch, name) for name in chainwatch.__all__}
    namespace |= {"chainwatch": chainwatch, "emcee": emcee, "np": np, "pandas": pandas}
    namespace["sampler"] = emcee.backends.HDFBackend("run.h5")
    runner = doctest.DocTestRunner(ExpectedOutputChecker(), optionflags=doctest.ELLIPSIS)
    for test in doctest.DocTestFinder().find(import_module(module_name), extraglobs=namespace):
        runner.run(test)
    assert runner.failures == 0
    assert runner.tries > 0
