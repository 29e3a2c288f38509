"""`pymc_callback` on the real PyMC, which runs in a separate process since it starts workers."""

import json
import pickle
from pathlib import Path

import pytest

from support.processes import PYTHON

pytestmark = pytest.mark.usefixtures("with_scipy")

# Its arguments are a model's name, and a list of options for `pm.sample`, one entry per fit.
PYMC_SCRIPT = """
import json, pickle, sys
import arviz, pymc as pm, chainwatch

with pm.Model() as model:
    if sys.argv[1] == "funnel":
        log_scale = pm.Normal("log_scale", 0, 3)
        pm.Normal("x", 0, pm.math.exp(log_scale), shape=1)
    else:
        x = pm.Normal("x", 0, 1, shape=2)
        pm.Deterministic("total", x.sum() + pm.LogNormal("s", 0, 0.3))

fits = []
for options in json.loads(sys.argv[2]):
    callback = chainwatch.pymc_callback()
    # A forked worker neither imports PyMC nor compiles the model again.
    data = pm.sample(
        model=model, callback=callback, tune=200, random_seed=1, mp_ctx="fork", progressbar=False,
        compute_convergence_checks=False, **options,
    )
    draws = data.posterior["x"].values
    fits.append({
        "report": callback.report().as_dict(),
        "shape": draws.shape,
        "tail_ess": float(arviz.ess(draws[..., 0], method="tail", prob=(0.05, 0.95))),
        "divergence_count": int(data.sample_stats["diverging"].sum()),
    })
with open("fits.pickle", "wb") as file:
    pickle.dump(fits, file)
"""


@pytest.fixture
def sample_with_pymc(start_process):
    """Return a function that makes several fits in one process, as importing PyMC is slow."""

    def sample(model_name, options_per_fit):
        process = start_process(PYTHON, "-c", PYMC_SCRIPT, model_name, json.dumps(options_per_fit))
        _, log = process.communicate(timeout=900)
        assert process.returncode == 0, log
        return pickle.loads(Path("fits.pickle").read_bytes()), log

    return sample


def test_callback_stops_early_and_keeps_every_chain(sample_with_pymc, subtests):
    options_by_schedule = {
        # On a busy machine one chain can lag so far that the others take all of their draws.
        "parallel": {"cores": 4, "chains": 4, "draws": 3000},
        "sequential": {"cores": 1, "chains": 2, "draws": 2000},
        "more chains than cores": {"cores": 2, "chains": 3, "draws": 1500},
    }
    fits, log = sample_with_pymc("gaussian", list(options_by_schedule.values()))
    assert log.count("| converged") >= len(fits)
    for (schedule, options), fit in zip(options_by_schedule.items(), fits, strict=True):
        with subtests.test(schedule):
            report = fit["report"]
            assert report["converged"]
            assert sorted(report["names"]) == ["s", "total", "x[0]", "x[1]"]
            assert report["steps"] < options["draws"]
            assert report["burn_in"] == 0
            assert fit["shape"] == (options["chains"], report["steps"], 2)
            assert fit["tail_ess"] >= 1000


def test_divergences_block_convergence(sample_with_pymc):
    (fit,), _ = sample_with_pymc("funnel", [{"cores": 2, "chains": 2, "draws": 500}])
    report = fit["report"]
    assert not report["converged"]
    assert report["steps"] == 500
    assert report["divergences"] == fit["divergence_count"] > 0
    # Other criteria may fail too: where NUTS sticks in the funnel varies with the processor.
    assert "divergences" in report["waiting_for"]
