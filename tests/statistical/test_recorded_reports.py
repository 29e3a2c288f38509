"""Seeded chains give the numbers and verdicts that were recorded for them."""

import json

import pytest

from support.recorded_chains import CASES, RECORDING_PATH, select_recorded_fields

RECORDED_REPORTS = json.loads(RECORDING_PATH.read_text())


def add_float_tolerance(value):
    if isinstance(value, dict):
        return {key: add_float_tolerance(item) for key, item in value.items()}
    if isinstance(value, list):
        return [add_float_tolerance(item) for item in value]
    return pytest.approx(value, rel=1e-8) if isinstance(value, float) else value


@pytest.mark.parametrize("name", CASES)
def test_report_matches_recording(name):
    assert select_recorded_fields(CASES[name]()) == add_float_tolerance(RECORDED_REPORTS[name])
