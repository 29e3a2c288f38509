"""Each function refuses an option that it does not use, or an invalid value, by name."""

import pytest

import chainwatch
from chainwatch.reporting.figures.options import CornerOptions

# Options are checked before the source is read.
MISSING_PATH = "missing.h5"
FUNCTIONS = {
    "samples": chainwatch.samples,
    "summary": chainwatch.summary,
    "evidence": chainwatch.evidence,
    "auto_burnin": chainwatch.auto_burnin,
    "plot": chainwatch.plot,
    "corner": lambda source, **options: chainwatch.plot(source, corner=True, **options),
}
NEVER_USED = ["independent", "warmed_up", "skip_walker", "burnin"]
UNUSED_OPTIONS = {
    "samples": ["level", "truths"],
    "summary": ["thin", "bounds"],
    "evidence": ["burn_in", "thin", "labels", "normalized"],
    "auto_burnin": ["params", "group"],
    "plot": ["level", "show_title"],
    # The corner library accepts the first four, and ignores them or fails on an array.
    "corner": ["divergences", "labeller", "kwargs", "ax", "show_title"],
}


@pytest.mark.parametrize("value", [True, None])
@pytest.mark.parametrize("function_name", FUNCTIONS)
def test_function_refuses_unused_option(function_name, value):
    for name in NEVER_USED + UNUSED_OPTIONS[function_name]:
        with pytest.raises(TypeError, match=f"unexpected keyword argument '{name}'"):
            FUNCTIONS[function_name](MISSING_PATH, **{name: value})


def test_diagnostic_plot_refuses_each_option_of_corner_plot():
    for name in ["burn_in", "thin", "truths", *CornerOptions.__optional_keys__]:
        with pytest.raises(ValueError, match=f"only the corner plot takes {name}:"):
            chainwatch.plot(MISSING_PATH, **{name: 1})


@pytest.mark.parametrize(
    ("function_name", "name", "value"),
    [
        ("samples", "thin", 0),
        ("samples", "thin", 1.5),
        ("samples", "burn_in", -1),
        ("summary", "level", 68),
        ("summary", "level", "0.9"),
        ("summary", "limit_level", 0),
        ("summary", "interval", "hdi"),
        ("evidence", "bounds", 5),
        ("auto_burnin", "factor", -1),
    ],
)
def test_function_names_invalid_value(function_name, name, value):
    with pytest.raises(ValueError, match=f"^{name} must .* not {value!r}$"):
        FUNCTIONS[function_name](MISSING_PATH, **{name: value})


def test_evidence_refuses_log_prob_for_file():
    with pytest.raises(ValueError, match="log_prob applies only to an array"):
        chainwatch.evidence(MISSING_PATH, log_prob=[[0.0]])
