"""The reference posteriors of posteriordb, from the directory that CHAINWATCH_TEST_DATA names."""

import json
import os
import runpy
from functools import cache
from pathlib import Path

from support.targets.integrals import Integral


def _get_directory():
    return Path(os.environ["CHAINWATCH_TEST_DATA"], "posteriordb")


@cache
def load_posteriors():
    """Return the posteriors by name, or none if CHAINWATCH_TEST_DATA is not set."""
    if not os.environ.get("CHAINWATCH_TEST_DATA"):
        return {}
    return runpy.run_path(str(_get_directory() / "posteriors.py"))["load"]()


def _create_integral(posterior, log_z):
    return Integral(posterior.log_prob, lambda rng, count: posterior.ball(count, rng), log_z)


@cache
def load_posterior_integrals():
    """Return an `Integral` for each posterior that has a reference value of ln Z."""
    posteriors = load_posteriors()
    if not posteriors:
        return {}
    metadata = json.loads((_get_directory() / "posteriors.json").read_text())
    return {
        name: _create_integral(posterior, metadata[name]["log_z"])
        for name, posterior in posteriors.items()
        if metadata[name].get("log_z")
    }
