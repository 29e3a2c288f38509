"""The report's log line, its JSON form, its pickle, and its documentation."""

import doctest
import pickle
import re
from dataclasses import dataclass, fields, replace

import numpy as np
import pytest

import chainwatch
from chainwatch.convergence.records import Doubt, Requirement
from support.reports import evaluate_chain
from support.synthetic import generate_ar1_chain

NAMES = ["omega_b", "h"]


@pytest.fixture
def doubtful_report(chain):
    chain[5930:, 3, 1] += 30
    return evaluate_chain(chain)


def test_log_line_names_worst_parameters():
    columns = [generate_ar1_chain((1000, 32, 1), tau)[0] for tau in (2, 12)]
    line = str(evaluate_chain(np.dstack(columns), names=NAMES))
    assert re.fullmatch(
        r"step 1000 \| converged \| R-hat 1\.\d{4}/1\.01 \(h\) \| tau 1\d\.\d \(h\) \| "
        r"taus \d+/50 \| ESS \d+/1000 \| burn-in \d+",
        line,
    )


def test_log_line_names_no_parameter_for_undefined_tau():
    report = evaluate_chain(generate_ar1_chain((15, 32, 2))[0], names=NAMES)
    assert np.isnan(report.tau).all()
    assert "| tau undefined | taus -/50 | ESS -/1000 |" in str(report)


def test_log_line_names_no_parameter_for_undefined_rhat():
    chain = generate_ar1_chain((500, 32, 2))[0]
    chain[400, 3, 1] = np.nan
    report = evaluate_chain(chain, names=NAMES)
    assert "| R-hat -/1.01 | tau undefined |" in str(report)
    assert [requirement.parameter for requirement in report.requirements] == [None] * 4


def test_log_line_lists_stored_options_and_failed_calls():
    report = chainwatch.Report(stored_choices=("ess=100",), failed_calls=7)
    assert str(report).endswith(
        "| stored options: ess=100 | failed model calls outside the posterior: 7"
    )


def test_as_dict_holds_value_of_every_field(doubtful_report):
    problem = chainwatch.Problem("funnel", "A message.", (1,), (0, 2))
    report = replace(doubtful_report, problems=(problem,), steps_left=6, steps_per_second=2.0)
    record = report.as_dict()
    assert list(record) == [*(field.name for field in fields(report)), "seconds_left"]
    assert record["seconds_left"] == 3
    assert record["tau"] == report.tau.tolist()
    assert record["criteria"] == vars(report.criteria)
    assert record["doubts"] == [vars(doubt) for doubt in report.doubts]
    assert record["requirements"] == [vars(requirement) for requirement in report.requirements]
    assert record["problems"] == [vars(problem) | {"walkers": [1], "parameters": [0, 2]}]


def test_as_dict_keys_do_not_follow_fields():
    @dataclass(frozen=True)
    class ExtendedProblem(chainwatch.Problem):
        internal_field: int = 0

    report = chainwatch.Report(problems=(ExtendedProblem("funnel", "A message."),))
    assert list(report.as_dict()["problems"][0]) == ["kind", "message", "walkers", "parameters"]


def test_report_is_equal_after_pickling(doubtful_report):
    assert pickle.loads(pickle.dumps(doubtful_report)) == doubtful_report


def test_report_arrays_are_read_only(doubtful_report):
    arrays = [value for value in vars(doubtful_report).values() if isinstance(value, np.ndarray)]
    assert [array.flags.writeable for array in arrays] == [False] * 6


def test_evaluation_restores_numpy_settings(chain):
    buffer_size = np.getbufsize()
    error_handling = np.geterr()
    evaluate_chain(chain)
    assert np.getbufsize() == buffer_size
    assert np.geterr() == error_handling


@pytest.mark.parametrize(
    "record_type", [chainwatch.Report, chainwatch.Criteria, chainwatch.Problem, Doubt, Requirement]
)
def test_docstring_describes_every_field(record_type):
    entries = re.findall(r"^([\w, ]+) : ", record_type.__doc__, re.MULTILINE)
    documented_names = ", ".join(entries).split(", ")
    assert sorted(documented_names) == sorted(field.name for field in fields(record_type))


@pytest.mark.parametrize(
    "name", ["Report", "Criteria", "Problem", "split_rhat", "walker_group_rhat"]
)
def test_docstring_examples_give_their_output(name):
    member = getattr(chainwatch, name)
    namespace = {"np": np, "chainwatch": chainwatch, name: member}
    runner = doctest.DocTestRunner(verbose=False)
    for example in doctest.DocTestFinder().find(member, globs=namespace):
        runner.run(example)
    assert runner.tries > 0
    assert runner.failures == 0
