"""Scripts that keep sampling for as long as a watcher needs, at little cost in CPU time."""

import textwrap

from support.processes import write_script

RELAXED_CRITERIA = {"rhat": 1.1, "taus": 10, "ess": 200}  # met after about 400 steps
RELAXED_CRITERIA_FLAGS = [f"--{name}={value}" for name, value in RELAXED_CRITERIA.items()]

_THROTTLED_SAMPLER = """
def create_throttled_sampler(path=None):
    def compute_log_prob(coords):
        compute_log_prob.call_count += 1
        if compute_log_prob.call_count > 2 * {fast_step_count}:  # a step makes two calls
            time.sleep({call_seconds})
        return log_prob(coords)

    compute_log_prob.call_count = 0
    return create_sampler(path, compute_log_prob, seed=len(path or ""))
"""


def write_throttled_script(statements, fast_step_count=600, call_seconds=0.01):
    """Write a script with ``create_throttled_sampler(path)``, which slows down after a fast start.

    The seed is the length of the path.
    """
    settings = {"fast_step_count": fast_step_count, "call_seconds": call_seconds}
    return write_script(_THROTTLED_SAMPLER.format(**settings) + textwrap.dedent(statements))
