"""`run` leaves the file that emcee's own backend would, or that a subclass of it would."""

import os

import emcee
import h5py
import numpy as np
import pytest

import chainwatch
from chainwatch.callback.storage import file_writer
from support.emcee_runs import (
    CHAIN_PATH,
    STATIONARY_STATE,
    create_fast_sampler,
    create_file_sampler,
    run_until_step,
)
from support.samplers import compute_gaussian_log_prob, draw_initial_state

RECORD_BLOB_OPTIONS = {
    "function": lambda coords: (compute_gaussian_log_prob(coords), coords.sum(), "tag"),
    "vectorize": False,
    "blobs_dtype": [("total", float), ("tag", "S3")],
}
ARRAY_BLOB_OPTIONS = {
    "function": lambda coords: (compute_gaussian_log_prob(coords), coords**2),
    "vectorize": False,
}


class BufferingBackend(emcee.backends.HDFBackend):
    buffered_steps = ()

    def save_step(self, state, accepted):
        self.buffered_steps += ((emcee.State(state, copy=True), accepted),)
        if len(self.buffered_steps) == 40:
            for step in self.buffered_steps:
                super().save_step(*step)
            self.buffered_steps = ()


def read_group(path, group_name):
    """Return the group's datasets and attributes, with their types and storage layout."""
    with h5py.File(path) as file:
        group = file[group_name]
        datasets = {
            name: (dataset[...], dataset.dtype, dataset.chunks, dataset.compression)
            for name, dataset in group.items()
        }
        attributes = {name: (value, type(value)) for name, value in group.attrs.items()}
    return datasets, attributes


@pytest.mark.parametrize(
    ("backend_options", "sampler_options"),
    [
        pytest.param({}, {}, id="default"),
        pytest.param(
            {"compression": "gzip", "dtype": np.float32, "name": "fits/b"}, {}, id="gzip-float32"
        ),
        pytest.param({"compression": "lzf"}, RECORD_BLOB_OPTIONS, id="lzf-record-blobs"),
        pytest.param({}, ARRAY_BLOB_OPTIONS, id="array-blobs"),
    ],
)
def test_file_equals_emcees(backend_options, sampler_options, monkeypatch):
    def write_file(path, take_steps):
        other_sampler = create_file_sampler(path, {"name": "other"})
        other_sampler.run_mcmc(draw_initial_state(other_sampler), 2)
        take_steps(create_file_sampler(path, backend_options, **sampler_options))
        create_file_sampler(path, backend_options, seed=9, **sampler_options).run_mcmc(None, 2)

    monkeypatch.setattr(file_writer, "_MAX_BUFFER_BYTES", 20_000)  # six steps
    write_file("run.h5", lambda sampler: run_until_step(sampler, 20, thin_by=2))
    write_file(
        "emcee.h5", lambda sampler: sampler.run_mcmc(draw_initial_state(sampler), 20, thin_by=2)
    )
    group_name = backend_options.get("name", "mcmc")
    with h5py.File("run.h5", "a") as file:
        del file[group_name].attrs["chainwatch_choices"]  # the criteria
    for name in (group_name, "other"):
        np.testing.assert_equal(read_group("run.h5", name), read_group("emcee.h5", name))
    assert sorted(os.listdir()) == ["emcee.h5", "run.h5"]


def test_run_stops_only_when_buffering_backend_has_stored_every_step():
    sampler = create_fast_sampler(backend=BufferingBackend(CHAIN_PATH))
    report = chainwatch.run(sampler, STATIONARY_STATE)
    assert report.converged
    assert sampler.backend.buffered_steps == ()
    assert report.steps == sampler.iteration == chainwatch.summary(sampler)["steps"]
