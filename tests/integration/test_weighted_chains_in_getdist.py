"""Weighted text chains, compared with GetDist and exported to it."""

from pathlib import Path

import getdist
import pytest
import yaml

import chainwatch
from support.chain_files import get_weighted_tables, write_cobaya_chains


@pytest.mark.parametrize("root_name", ["cb", "gd", "2019-01-24_200000_"])
def test_summary_of_public_chains_matches_getdist(public_data_directory, root_name):
    root = str(public_data_directory / "weighted" / root_name)
    summary = chainwatch.summary(root, burn_in=0)
    reference = getdist.loadMCSamples(root, no_cache=True)
    assert summary["parameters"]
    for name, row in summary["parameters"].items():
        assert "chi2" not in name
        assert "logprior" not in name
        assert row["mean"] == pytest.approx(reference.mean(name), rel=1e-9)
        expected_limit = reference.confidence(name, 0.05, upper=True)
        assert row["upper_limit"] == pytest.approx(expected_limit, abs=0.02 * row["sd"])
        assert summary["labels"][name] == f"${reference.paramNames.parWithName(name).label}$"


def test_to_getdist_marks_derived_and_periodic_parameters_of_cobaya():
    params = {"x0": {"prior": [0, 360], "periodic": True}, "x1": {"latex": "x_1"}}
    Path("run.updated.yaml").write_text(yaml.dump({"params": params}))
    tables = [table.copy() for table in get_weighted_tables()]
    for table in tables:
        table[:, 2] %= 360
    write_cobaya_chains(tables)
    exported = chainwatch.samples("run").to_getdist()
    assert [parameter.isDerived for parameter in exported.paramNames.names] == [False, True]
    assert exported.ranges.periodic == {"x0"}
