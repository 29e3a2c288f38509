"""emcee's in-memory backend gets its rows as the run proceeds."""

import pickle

import emcee
import numpy as np
import pytest

from chainwatch.callback.storage import memory_writer
from support.emcee_runs import run_until_step
from support.samplers import compute_gaussian_log_prob, create_gaussian_sampler, draw_initial_state

MIXED_MOVES = [(emcee.moves.DEMove(), 0.5), (emcee.moves.StretchMove(), 0.5)]
BLOB_OPTIONS = {"vectorize": False, "blobs_dtype": [("total", float), ("tag", "S5")]}


def compute_log_prob_and_blobs(coords):
    return compute_gaussian_log_prob(coords), coords.sum(), "label"


@pytest.mark.parametrize(
    ("sampler_options", "sample_options"),
    [
        pytest.param({}, {"thin_by": 2, "progress": True}, id="thinned"),
        pytest.param({"moves": MIXED_MOVES}, {}, id="mixed-moves"),
        pytest.param(BLOB_OPTIONS | {"function": compute_log_prob_and_blobs}, {}, id="blobs"),
    ],
)
def test_memory_chain_equals_emcees_across_reallocations(
    sampler_options, sample_options, monkeypatch
):
    # The arrays then grow at steps 16, 32, 64 and 128.
    monkeypatch.setattr(memory_writer, "_FIRST_VALUE_COUNT", 16 * 8 * 3)
    reference = create_gaussian_sampler(8, **sampler_options)
    reference.run_mcmc(draw_initial_state(reference), 150, **sample_options)

    sampler = create_gaussian_sampler(8, **sampler_options)
    run_until_step(sampler, 140, **sample_options)
    sampler = pickle.loads(pickle.dumps(sampler))
    sampler.run_mcmc(None, 10, **sample_options)
    for name in ("chain", "log_prob", "blobs"):
        np.testing.assert_array_equal(sampler.get_value(name), reference.get_value(name))
    np.testing.assert_array_equal(sampler.acceptance_fraction, reference.acceptance_fraction)
