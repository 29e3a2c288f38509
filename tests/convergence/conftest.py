"""Fixtures for tests that add a fault to a converged run."""

import pytest


@pytest.fixture
def chain(converged_chain):
    """A writable copy of the converged run's 6,000 x 32 x 3 draws."""
    return converged_chain[0].copy()


@pytest.fixture
def log_prob(converged_chain):
    """A writable copy of its log_prob."""
    return converged_chain[1].copy()
