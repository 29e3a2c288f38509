"""`split_rhat` gives the values of ArviZ."""

import arviz
import pytest

import chainwatch
from support.synthetic import generate_ar1_chain


@pytest.mark.parametrize("step_count", [4, 7, 501])
def test_split_rhat_matches_arviz(step_count):
    chains = generate_ar1_chain((step_count, 4, 3))[0].swapaxes(0, 1)
    expected = [float(arviz.rhat(chains[..., index], method="split")) for index in range(3)]
    assert chainwatch.split_rhat(chains) == pytest.approx(expected, rel=1e-12)
