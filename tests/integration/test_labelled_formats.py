"""ArviZ's data, in memory and as NetCDF."""

import os

import arviz
import numpy as np
import pytest
import xarray

import chainwatch
from support.reports import get_problem_kinds
from support.synthetic import generate_ar1_chain

NAMES = ("mu", "theta[Choate]", "theta[Mt. Hermon]", "z[0]", "z[1]")
PACKED_ENCODING = {"dtype": "i2", "scale_factor": 0.001, "add_offset": 20, "_FillValue": -32768}


@pytest.fixture
def posterior():
    draws = generate_ar1_chain((1500, 4, 5), tau=1.5)[0].swapaxes(0, 1)
    return arviz.convert_to_dataset(
        {"mu": draws[..., 0], "theta": draws[..., 1:3], "z": draws[..., 3:]},
        coords={"school": ["Choate", "Mt. Hermon"]},
        dims={"theta": ["school"]},
    )


def test_check_names_elements_of_dataset_by_coordinate(posterior):
    report = chainwatch.check(posterior)
    assert report.names == NAMES
    assert report.converged


@pytest.mark.parametrize("load_source", [str, arviz.from_netcdf], ids=["file", "object"])
def test_netcdf_gives_divergences_and_ess_of_arviz(posterior, load_source):
    diverging = np.zeros((4, 1500), bool)
    diverging[1, :3] = True
    statistics = arviz.convert_to_dataset({"diverging": diverging})
    posterior.to_netcdf("a.nc", group="posterior", engine="h5netcdf")
    statistics.to_netcdf("a.nc", "a", group="sample_stats", engine="h5netcdf")
    source = load_source("a.nc")
    report = chainwatch.check(source)
    assert report.names == NAMES
    assert report.divergences == 3
    assert get_problem_kinds(report) == ["divergences"]
    ess = chainwatch.summary(source)["parameters"]["mu"]["ess_bulk"]
    assert ess == pytest.approx(float(arviz.ess(posterior)["mu"]), rel=1e-6)


@pytest.fixture
def chain():
    return 5 + generate_ar1_chain((300, 4, 5), tau=1.5)[0]


def write_packed_netcdf(chain, group):
    """The first parameter is stored as scaled integers, and the others with reversed axes."""
    variables = {
        "a": (("draw", "chain"), chain[..., 0]),
        "b": (("k", "chain", "draw"), chain.T[1:]),
    }
    encoding = {"a": PACKED_ENCODING}
    xarray.Dataset(variables).to_netcdf("a.nc", group=group, engine="h5netcdf", encoding=encoding)
    return "a.nc"


@pytest.mark.parametrize("group", [None, "posterior"])
def test_summary_unpacks_values_that_are_read_in_several_batches(chain, group, monkeypatch):
    monkeypatch.setattr("chainwatch.sources.labelled.BATCH_BYTES", 1000)
    monkeypatch.setattr("chainwatch.monitor.draws._MAX_RESIDENT_BYTES", 20_000)
    rows = chainwatch.summary(write_packed_netcdf(chain, group))["parameters"]
    means = [row["mean"] for row in rows.values()]
    assert means == pytest.approx(chain.mean(axis=(0, 1)), abs=1e-4)


@pytest.mark.parametrize("group", [None, "posterior"])
def test_check_reports_fill_value_as_non_finite(chain, group):
    chain[7, 1, 0] = np.nan
    report = chainwatch.check(write_packed_netcdf(chain, group))
    assert get_problem_kinds(report) == ["non-finite"]


@pytest.mark.parametrize("group", [None, "posterior"])
def test_check_refuses_truncated_netcdf(chain, group):
    os.truncate(write_packed_netcdf(chain, group), 9000)
    os.utime("a.nc", (0, 0))
    with pytest.raises(ValueError, match="truncated"):
        chainwatch.check("a.nc")


@pytest.mark.parametrize(
    "key", ["reached_max_treedepth", "reached_max_tree_depth", "maxdepth_reached"]
)
def test_check_reads_tree_depth_under_each_samplers_key(key):
    draws = generate_ar1_chain((1000, 4, 1), tau=1)[0].T[0]
    data = arviz.from_dict({"posterior": {"x": draws}, "sample_stats": {key: draws > 0}})
    assert get_problem_kinds(chainwatch.check(data)) == ["tree-depth"]


def test_to_arviz_renames_parameters_whose_names_xarray_reserves():
    chain, _ = generate_ar1_chain((300, 8, 4), tau=1)
    draws = chainwatch.samples(chain, names=["Rp/Rs", "Rp_Rs", "chain", "draw"])
    variables = draws.to_arviz().posterior.data_vars
    assert list(variables) == ["Rp_Rs", "Rp_Rs_", "chain_", "draw_"]
    means = [float(variable.mean()) for variable in variables.values()]
    assert means == pytest.approx(np.mean(draws, axis=0))
