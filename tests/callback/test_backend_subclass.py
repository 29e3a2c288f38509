"""What a run stores with its chain is read again, whichever method a backend overrides."""

import emcee
import numpy as np
import pytest

import chainwatch
from support.samplers import create_gaussian_sampler, draw_initial_state


def create_backend_class(method_name):
    def forward_call(self, *args, **kwargs):
        return getattr(emcee.backends.HDFBackend, method_name)(self, *args, **kwargs)

    return type("CustomBackend", (emcee.backends.HDFBackend,), {method_name: forward_call})


@pytest.mark.parametrize("method_name", ["open", "reset", "get_chain", "get_value", "save_step"])
def test_stored_options_survive_backend_subclass(method_name):
    sampler = create_gaussian_sampler(8, 2, backend=create_backend_class(method_name)("a.h5"))
    chainwatch.run(sampler, draw_initial_state(sampler), 5, names=["m", "b"], skip_walkers=[3])
    report = chainwatch.check(sampler)
    assert report.skipped_walkers == (3,)
    assert report.names == ("m", "b")


def test_steered_run_resumes_exactly_through_new_backend_subclass():
    backend_class = create_backend_class("open")
    for path, step_counts in {"whole.h5": [24], "pieces.h5": [13, 24]}.items():
        for step_count in step_counts:
            sampler = create_gaussian_sampler(8, 2, backend=backend_class(path))
            start = draw_initial_state(sampler)
            chainwatch.run(sampler, start, step_count, resume=True, steer=True)
    np.testing.assert_array_equal(sampler.get_chain(), backend_class("whole.h5").get_chain())
