"""What the verdict says about derived quantities, unusable names, and a missing input."""

import h5py
import pytest

import chainwatch
from support.processes import call_cli
from support.reports import get_problem_kinds
from support.synthetic import write_emcee


@pytest.mark.parametrize(
    "function",
    [lambda values: values["missing"], lambda values: values["p0"][:3], lambda _: "text"],
    ids=["raises", "wrong length", "not numeric"],
)
def test_invalid_derived_function_is_named(chain, function):
    with pytest.raises(ValueError, match="derived quantity 'invalid'"):
        chainwatch.check(chain, derived={"invalid": function})


def test_callback_that_is_never_called_reports_problem():
    assert get_problem_kinds(chainwatch.pymc_callback().report()) == ["never-called"]


def test_check_command_states_that_walkers_are_dependent(chain, log_prob):
    assert "dependent walkers" in call_cli("check", write_emcee("a.h5", chain, log_prob)).stdout


def test_check_command_warns_of_wrong_number_of_stored_names(chain, log_prob):
    with h5py.File(write_emcee("a.h5", chain, log_prob), "a") as file:
        file["mcmc"].attrs["parameter_names"] = ["a", "b"]
    result = call_cli("check", "a.h5")
    assert "2 different parameter_names for 3 parameters" in result.stderr
