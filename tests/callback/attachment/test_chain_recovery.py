"""Which shortened chains are saved when a script fails."""

from pathlib import Path

import pytest

import chainwatch
from support.emcee_runs import STATIONARY_STATE, create_fast_sampler


def run_failing_script(fit_count):
    with chainwatch.attach(timeout=0):
        for seed in range(fit_count):
            create_fast_sampler(seed=seed).run_mcmc(STATIONARY_STATE, 100)
        raise KeyError


@pytest.mark.parametrize(
    ("max_bytes", "expected_file_count"),
    [(2**20, 3), (1000, 2), (0, 1)],
    ids=["all", "one", "none"],
)
def test_recovery_saves_latest_chain_and_earlier_ones_within_limit(
    monkeypatch, max_bytes, expected_file_count
):
    # Each chain has one step of 32 x 3 values, or 768 bytes.
    monkeypatch.setattr(
        "chainwatch.callback.attachment.chain_recovery._MAX_RETAINED_BYTES", max_bytes
    )
    with pytest.raises(KeyError):
        run_failing_script(3)
    assert len(list(Path().glob("chain-*.h5"))) == expected_file_count
