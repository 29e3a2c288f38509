"""Without an opt-in to an early stop, a script prints and writes the same under `attach`."""

import runpy
from contextlib import chdir
from pathlib import Path

import pytest

import chainwatch
from support.script_forms import (
    FORM_PREAMBLE,
    IN_MEMORY_FORMS,
    RELAXED_CRITERIA_OPTIONS,
    SCRIPT_FORMS,
    snapshot_directory,
)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.mark.parametrize("form_name", SCRIPT_FORMS)
def test_attach_changes_neither_output_nor_files(form_name, capsys, caplog):
    def run_script(directory):
        directory.mkdir()
        with chdir(directory):
            runpy.run_path(str(script_path), run_name="__main__")
        return capsys.readouterr().out

    script_path = Path("form.py").resolve()
    script_path.write_text(FORM_PREAMBLE + SCRIPT_FORMS[form_name])
    plain_directory = Path("plain").resolve()
    attached_directory = Path("attached").resolve()
    expected_output = run_script(plain_directory)
    expected_files = snapshot_directory(plain_directory)
    assert expected_output or expected_files

    criteria = chainwatch.Criteria(**RELAXED_CRITERIA_OPTIONS)
    with chainwatch.attach(criteria=criteria) as attachment:
        output = run_script(attached_directory)
    assert output == expected_output
    assert snapshot_directory(attached_directory) == expected_files
    assert attachment.reports
    assert "monitoring failed" not in caplog.text
    if form_name in IN_MEMORY_FORMS:  # these are long enough that an early stop was possible
        assert "| converged" in caplog.text
