"""emcee moves that inject a fault into a run, or imitate another sampler."""

import emcee
import numpy as np


class FreezingMove(emcee.moves.StretchMove):
    """A stretch move that rejects every proposal of ``walkers`` after ``freeze_step``."""

    def __init__(self, walkers=(3, 17, 18), freeze_step=1800):
        super().__init__()
        self._frozen_walkers = list(walkers)
        self._freeze_step = freeze_step
        self._update_count = 0

    def update(self, old_state, new_state, accepted, subset=None):
        self._update_count += 1
        if self._update_count > self.nsplits * self._freeze_step:
            accepted[self._frozen_walkers] = False
        return super().update(old_state, new_state, accepted, subset)


class DriftingMove(emcee.moves.StretchMove):
    """A stretch move that shifts the centre of a 5-D Gaussian at each step.

    The sampler must use `compute_log_prob`. The centre belongs to the class, because the sampler
    receives the function and the move separately. Each new move resets it.
    """

    # One standard deviation in 50 autocorrelation times, each of about 57 steps.
    DRIFT_PER_STEP = 1 / (50 * 57)
    centre = np.zeros(5)

    def __init__(self):
        super().__init__()
        DriftingMove.centre = np.zeros(5)

    def propose(self, model, state):
        DriftingMove.centre[0] += self.DRIFT_PER_STEP
        state.log_prob = self.compute_log_prob(state.coords)
        return super().propose(model, state)

    @staticmethod
    def compute_log_prob(coords):
        return -0.5 * np.sum((coords - DriftingMove.centre) ** 2, axis=1)


def create_cobaya_proposal(scale):
    """Return a proposal for `MHMove`: a random direction, and one length in three exponential."""

    def propose(coords, random_state):
        chain_count, parameter_count = coords.shape
        direction = random_state.randn(chain_count, parameter_count)
        direction /= np.linalg.norm(direction, axis=1, keepdims=True)
        gaussian_length = np.sqrt(random_state.chisquare(2, chain_count) / 2)
        exponential_length = random_state.exponential(size=chain_count)
        is_exponential = random_state.rand(chain_count) < 1 / 3
        length = np.where(is_exponential, exponential_length, gaussian_length)
        log_proposal_ratio = np.zeros(chain_count)
        return coords + scale * length[:, None] * direction, log_proposal_ratio

    return propose
