"""Verify that emcee scripts print and write the same under `python` and under `chainwatch run`.

    python scripts/benchmarks/script_compatibility.py          all scripts
    python scripts/benchmarks/script_compatibility.py blobs    only the matching scripts

The scripts are in tests/support/script_forms.py. A difference raises an error.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from harness import CHAINWATCH_COMMAND, create_parser, select_names
from support.script_forms import (
    FORM_PREAMBLE,
    RELAXED_CRITERIA_OPTIONS,
    SCRIPT_FORMS,
    snapshot_directory,
)

CRITERIA_FLAGS = [f"--{name}={value}" for name, value in RELAXED_CRITERIA_OPTIONS.items()]
NOT_CONVERGED_EXIT_CODE = 3


class ScriptOutput(NamedTuple):
    stdout: bytes
    files: dict


def run_in_empty_directory(command, expected_exit_codes):
    with tempfile.TemporaryDirectory() as directory:
        process = subprocess.run(command, cwd=directory, capture_output=True)
        assert process.returncode in expected_exit_codes, process.stderr.decode()
        return ScriptOutput(process.stdout, snapshot_directory(directory))


def verify_form(form_name):
    with tempfile.TemporaryDirectory() as directory:
        script_path = Path(directory, "form.py")
        script_path.write_text(FORM_PREAMBLE + SCRIPT_FORMS[form_name])
        expected = run_in_empty_directory([sys.executable, script_path], [0])
        command = [*CHAINWATCH_COMMAND, "run", *CRITERIA_FLAGS, script_path]
        actual = run_in_empty_directory(command, [0, NOT_CONVERGED_EXIT_CODE])
    assert actual.stdout == expected.stdout, f"{form_name}: the standard output differs"
    assert actual.files == expected.files, f"{form_name}: the files differ"


def main():
    parser = create_parser(__doc__)
    parser.add_argument(
        "patterns",
        nargs="*",
        metavar="PATTERN",
        help="run only the scripts whose names contain one of these (default: all)",
    )
    form_names = select_names(SCRIPT_FORMS, parser.parse_args().patterns)
    os.environ["HDF5_USE_FILE_LOCKING"] = "TRUE"
    for form_name in form_names:
        print(form_name, file=sys.stderr)
        verify_form(form_name)
    print(f"{len(form_names)} scripts printed and wrote the same")


if __name__ == "__main__":
    main()
