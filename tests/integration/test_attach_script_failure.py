"""If a script fails after an early stop, its chain is saved and the early stop is explained."""

from pathlib import Path

import numpy as np
import pytest

import chainwatch
from support.emcee_runs import (
    CHAIN_PATH,
    STATIONARY_STATE,
    call_run_command,
    create_fast_sampler,
    read_stored_step_count,
    write_fast_script,
)
from support.reports import parse_last_json_line
from support.samplers import compute_gaussian_log_prob

# The sampler is a local variable, so only chainwatch can keep its chain alive.
FAILING_SCRIPT = """
    def fit():
        model = lambda coords: np.c_[log_prob(coords), coords.sum(axis=1)]
        sampler = create_fast_sampler({path!r}, function=model)
        sampler.run_mcmc(p0, 300)
        print(sampler.iteration)
        return sampler.get_chain()

    chain = fit()
    {failure}
"""


def compute_log_prob_and_sum(coords):
    return np.c_[compute_gaussian_log_prob(coords), coords.sum(axis=1)]


@pytest.mark.parametrize("path", [None, CHAIN_PATH], ids=["memory", "file"])
@pytest.mark.parametrize(
    "failure", ["chain.reshape(300 * 32, 2)", "sys.exit('too short')"], ids=["exception", "exit"]
)
def test_failure_after_early_stop_leaves_resumable_chain(path, failure):
    script = write_fast_script(FAILING_SCRIPT.format(path=path, failure=failure))
    result = call_run_command("--discard", 20, "--names", "m,b", script)
    step_count = int(result.stdout)
    (saved_path,) = Path().glob("*.h5")
    assert result.returncode == 1
    assert f"saved in {saved_path.resolve()}" in result.stderr
    assert f"ended it at step {step_count}, on convergence, as --discard" in result.stderr
    assert chainwatch.check(saved_path).names == ("m", "b")

    resumed = create_fast_sampler(saved_path, function=compute_log_prob_and_sum)
    resumed.run_mcmc(None, 2)
    reference = create_fast_sampler()
    reference.run_mcmc(STATIONARY_STATE, step_count + 2)
    np.testing.assert_array_equal(resumed.get_chain(), reference.get_chain())
    np.testing.assert_array_equal(resumed.get_blobs(), reference.get_chain().sum(axis=2))
    np.testing.assert_array_equal(resumed.acceptance_fraction, reference.acceptance_fraction)


def test_chain_is_saved_without_blobs_that_are_python_objects():
    script = write_fast_script("""
        model = lambda coords: [(value, {"value": value}) for value in log_prob(coords)]
        sampler = create_fast_sampler(function=model)
        sampler.run_mcmc(p0, 300)
        print(sampler.iteration)
        raise KeyError
    """)
    result = call_run_command("--discard", "auto", script)
    (saved_path,) = Path().glob("*.h5")
    assert "the blobs are not saved" in result.stderr
    assert read_stored_step_count(saved_path) == int(result.stdout)


def test_failure_without_early_stop_saves_and_explains_nothing():
    script = write_fast_script(FAILING_SCRIPT.format(path=None, failure="1 / 0"))
    result = call_run_command(script)
    assert result.returncode == 1
    assert list(Path().glob("*.h5")) == []
    assert "shorter" not in result.stderr


def test_exception_gets_note_with_reason_for_early_stop():
    def run_script():
        with chainwatch.attach(timeout=0, quiet=True):
            create_fast_sampler().run_mcmc(STATIONARY_STATE, 100)
            raise KeyError

    with pytest.raises(KeyError) as raised:
        run_script()
    (note,) = raised.value.__notes__
    assert "shorter than the script requested" in note
    assert "at the timeout" in note


def test_error_in_model_is_reported_as_stop_reason():
    script = write_fast_script("""
        remaining_calls = iter(range(150))

        def model(coords):
            next(remaining_calls)
            return log_prob(coords)

        create_fast_sampler(function=model).run_mcmc(p0, 10**6)
    """)
    result = call_run_command("--json", script)
    assert result.returncode == 1
    assert parse_last_json_line(result.stdout.splitlines()[-1])["stop_reason"] == "error"
