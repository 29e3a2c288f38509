"""The trace plot shows a declared angle unwrapped."""

import numpy as np

import chainwatch


def test_plot_unwraps_angle_across_branch_cut(converged_chain):
    chain = converged_chain[0].copy()
    chain[..., 1] = 10 * chain[..., 1] % 360
    figure = chainwatch.plot(chain, periodic={"p1": 360})
    assert np.ptp(figure.axes[1].get_ylim()) < 180
