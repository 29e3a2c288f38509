"""The draws that are read again for `samples` are those that the report describes."""

import emcee
import numpy as np
import pytest

import chainwatch
from support.chain_files import write_idle_emcee
from support.synthetic import generate_ar1_chain

CHAIN, LOG_PROB = generate_ar1_chain((1500, 16, 3), tau=10)


def test_samples_equal_emcee_chain_with_burn_in_and_thin_of_report():
    path = write_idle_emcee("a.h5", CHAIN, LOG_PROB)
    draws = chainwatch.samples(path, names=["m", "b", "c"])
    assert draws.report.burn_in > 0
    assert draws.report.thin > 1
    backend = emcee.backends.HDFBackend(path)
    selection = {"discard": draws.report.burn_in, "thin": draws.report.thin, "flat": True}
    np.testing.assert_array_equal(np.asarray(draws), backend.get_chain(**selection))
    np.testing.assert_array_equal(draws.log_prob, backend.get_log_prob(**selection))
    np.testing.assert_array_equal(draws["b"], np.asarray(draws)[:, 1])


def test_samples_apply_burn_in_thin_and_params_to_each_run():
    runs = [CHAIN[:750], CHAIN[750:, :9]]
    draws = chainwatch.samples(runs, burn_in=100, thin=7, params=[2])
    expected = np.concatenate([run[106::7, :, 2].ravel() for run in runs])
    np.testing.assert_array_equal(draws["p2"], expected)
    assert draws.names == ("p2",)
    assert draws.log_prob is None


def test_samples_refuse_thin_of_zero():
    with pytest.raises(ValueError, match="thin must be"):
        chainwatch.samples(CHAIN, thin=0)
