"""An angle that wraps at zero is summarised correctly from the period stored with its chain."""

import pickle

import emcee
import numpy as np
import pytest

import chainwatch
from support.samplers import create_gaussian_sampler
from support.targets.distributions import create_wrapped_angle


@pytest.mark.parametrize("path", [None, "a.h5"], ids=["memory", "file"])
def test_summary_unwraps_angle_with_stored_period(path):
    target = create_wrapped_angle()
    backend = emcee.backends.HDFBackend(path) if path else None
    sampler = create_gaussian_sampler(function=target.log_prob, backend=backend)
    initial_state = target.draw_initial_state(np.random.default_rng(0), 32)
    options = {"names": ["w", "k", "c"], "periodic": {"w": 2 * np.pi}}
    assert chainwatch.run(sampler, initial_state, steer=True, quiet=True, **options).converged
    for source in (sampler, sampler.backend, pickle.loads(pickle.dumps(sampler.backend))):
        summary = chainwatch.summary(source)
        assert summary["converged"]
        assert summary["stored_choices"] == []
        assert np.sin(summary["parameters"]["w"]["mean"]) == pytest.approx(0, abs=0.03)
        assert summary["parameters"]["w"]["sd"] == pytest.approx(0.2, abs=0.03)
    assert not chainwatch.check(sampler, periodic={}).converged

    criteria = chainwatch.Criteria(ess=4000)
    assert chainwatch.run(sampler, criteria=criteria, steer=True, quiet=True).converged
