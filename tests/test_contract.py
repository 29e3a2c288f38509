"""What users' programs depend on: public names, arguments, flags, JSON keys and problem kinds."""

import inspect
import json
import re
from pathlib import Path

import pytest

import chainwatch
from chainwatch.cli.arguments import build_parser
from chainwatch.cli.exit_codes import ExitCode
from chainwatch.reporting.fit_status import FitState
from support.processes import ROOT, call_cli
from support.synthetic import generate_ar1_chain, write_emcee

# The named arguments of each public name, in order. Those after "*" are keyword-only.
PUBLIC_ARGUMENTS = {
    "Criteria": "rhat taus ess min_steps min_burn_in divergences",
    "Monitor": "names criteria * independent warmed_up",
    "Problem": "kind message walkers parameters",
    "attach": "* discard steer",
    "auto_burnin": "sampler factor",
    "check": "files * group",
    "check_each": "files * group",
    "evidence": "source bounds normalised * log_prob",
    "hpd_interval": "samples level",
    "one_sided_limit": "samples level side",
    "plot": "source path * corner labels",
    "posterior_summary": "flat names interval",
    "pymc_callback": "* chains",
    "run": "sampler initial_state max_steps * monitor resume steer",
    "sample": "sampler initial_state max_steps * monitor resume steer",
    "samples": "source * burn_in thin labels",
    "split_rhat": "chains",
    "start_watcher": "files * each count",
    "summary": "source * burn_in level interval limit_level labels",
    "walker_group_rhat": "chain n_groups",
    "watch": "files * timeout stall give_up pid stop_file status on_converged on_event group",
    "zeus_callback": "",
}
EVALUATION_FLAGS = (
    "--rhat --taus --ess --min-steps --min-burn-in --divergences "
    "--names --params --skip-walkers --periodic --blobs"
)
STOP_FLAGS = "--timeout --give-up --stop-file --status"
COMMAND_FLAGS = {
    "demo": "--json",
    "run": f"{EVALUATION_FLAGS} {STOP_FLAGS} --json -m --discard --steer --no-stop",
    "watch": f"{EVALUATION_FLAGS} {STOP_FLAGS} --json --group --each --stall --pid "
    "--on-converged --on-event --count",
    "check": f"{EVALUATION_FLAGS} --json --group --each --list --stall",
    "summary": f"{EVALUATION_FLAGS} --json --group --labels --burn-in --level --interval "
    "--limit-level --format --each",
    "samples": f"{EVALUATION_FLAGS} --group -o --output --burn-in --thin",
    "plot": f"{EVALUATION_FLAGS} --group --labels -o --output --corner --truths",
    "evidence": f"{EVALUATION_FLAGS} --json --group --each --bounds --normalised",
}
REPORT_KEYS = """
    converged steps criteria names burn_in thin window rhat tau ess taus median low high problems
    doubts requirements waiting_for delay fixed periodic skipped_walkers skipped_params
    stored_choices warmed_up divergences failed_calls steps_left steps_left_is_lower_bound
    steps_per_second stop_reason runs seconds_left error idle_runs idle_since
"""
NESTED_KEYS = {
    "problems": "kind message walkers parameters",
    "requirements": "name label value target met steps_needed is_ceiling parameter",
}
SUMMARY_KEYS = """
    parameters converged steps burn_in level interval limit_level problems skipped_walkers
    skipped_params stored_choices labels ensemble runs
"""
SUMMARY_PARAMETER_KEYS = """
    mean sd median plus minus low high lower_limit upper_limit mcse rhat rhat_rank ess_bulk ess_tail
    bound best modes
"""
BLOCKING_KINDS = """
    non-finite stuck-walkers separate-modes drifting discontinuity runs-disagree wrapped-angle
    unreached-tail wrong-discard never-called divergences
"""
ADVICE_KINDS = "low-acceptance funnel tree-depth low-bfmi biased-move"


@pytest.fixture
def bimodal_path():
    chain, log_prob = generate_ar1_chain((1500, 32, 2))
    chain[:, ::2] += 20
    return write_emcee("bimodal.h5", chain, log_prob)


def test_public_names_are_exported():
    assert set(chainwatch.__all__) == {*PUBLIC_ARGUMENTS, "Report"}


@pytest.mark.parametrize("name", PUBLIC_ARGUMENTS)
def test_public_callable_accepts_its_arguments(name):
    parameters = inspect.signature(getattr(chainwatch, name)).parameters
    positional_names, _, keyword_names = PUBLIC_ARGUMENTS[name].partition("*")
    positional = [key for key, value in parameters.items() if value.kind <= value.VAR_POSITIONAL]
    assert positional == positional_names.split()
    assert set(keyword_names.split()) <= parameters.keys()


@pytest.mark.parametrize("command", COMMAND_FLAGS)
def test_command_has_its_flags(command, capsys):
    with pytest.raises(SystemExit):
        build_parser().parse_args([command, "--help"])
    option_lines = re.findall(r"^  (-.*?)(?:  |$)", capsys.readouterr().out, re.MULTILINE)
    flags = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", " ".join(option_lines)))
    assert flags == {"-h", "--help", *COMMAND_FLAGS[command].split()}


def test_fit_states_keep_their_names_and_can_be_listed():
    states = ["waiting", "running", "blocked", "stalled", "converged", "gave_up", "error"]
    assert list(FitState) == states
    for state in states:
        assert build_parser().parse_args(["check", "--list", state, "fits"]).list == state


def test_exit_codes_keep_their_values():
    assert [int(code) for code in ExitCode] == [0, 2, 3, 4, 5, 70, 130]


def test_report_json_has_its_keys(bimodal_path):
    record = chainwatch.check(bimodal_path).as_dict()
    assert record.keys() == record["runs"][0].keys() | {"seconds_left"} == set(REPORT_KEYS.split())
    assert list(record["criteria"]) == PUBLIC_ARGUMENTS["Criteria"].split()
    for field, keys in NESTED_KEYS.items():
        assert list(record[field][0]) == keys.split()


def test_doubt_json_has_its_keys():
    chain, _ = generate_ar1_chain((300, 32, 5), tau=60, seed=2)
    doubt, *_ = chainwatch.check(chain).as_dict()["doubts"]
    assert list(doubt) == ["kind", "check", "statistic", "limit", "message"]


def test_status_file_has_its_keys(bimodal_path):
    call_cli("watch", bimodal_path, "--status", "one.json", "--timeout", 0)
    assert json.loads(Path("one.json").read_text()).keys() >= {*REPORT_KEYS.split(), "time"}
    call_cli("watch", "--each", bimodal_path, "--status", "all.json", "--timeout", 0)
    record = json.loads(Path("all.json").read_text())
    assert record.keys() >= {"converged", "fits", "time"}
    assert record["fits"][0].keys() >= {*REPORT_KEYS.split(), "file", "error"}


def test_summary_json_has_its_keys(bimodal_path):
    record = json.loads(chainwatch.summary(bimodal_path).to_json())
    assert record.keys() == set(SUMMARY_KEYS.split())
    assert record["parameters"]["p0"].keys() == set(SUMMARY_PARAMETER_KEYS.split())


@pytest.mark.parametrize("kind", [*BLOCKING_KINDS.split(), *ADVICE_KINDS.split()])
def test_problem_kind_is_produced_and_documented(kind):
    source_text = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    assert f'"{kind}"' in source_text
    assert f"`{kind}`" in (ROOT / "docs" / "verdict.md").read_text()
    assert chainwatch.Problem(kind, "").blocking == (kind in BLOCKING_KINDS.split())
