"""The entry point: help, and the exit codes of errors and of several fits."""

import shlex

import pytest

from chainwatch.cli.arguments import build_parser
from chainwatch.cli.exit_codes import ExitCode, select_worst_code
from support.processes import call_cli

COMMANDS = ["demo", "run", "watch", "check", "summary", "samples", "plot", "evidence"]


def call_check_that_raises(monkeypatch, error):
    def raise_error(*_, **__):
        raise error

    monkeypatch.setattr("chainwatch.cli.check.check", raise_error)
    return call_cli("check", "a.h5")


def test_main_help_has_example():
    assert "\n  chainwatch demo\n" in call_cli("--help").stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_command_help_has_example_that_parses(command):
    lines = call_cli(command, "--help").stdout.splitlines()
    (example,) = [line for line in lines if line.startswith(f"  chainwatch {command} ")]
    assert build_parser().parse_args(shlex.split(example)[1:]).command == command


def test_unexpected_value_error_is_internal_error(monkeypatch):
    result = call_check_that_raises(monkeypatch, ValueError("a bug"))
    assert result.returncode == 70
    assert "internal error" in result.stderr


def test_keyboard_interrupt_exits_without_message(monkeypatch):
    result = call_check_that_raises(monkeypatch, KeyboardInterrupt())
    assert result.returncode == 130
    assert result.stderr == ""


@pytest.mark.parametrize(("milder", "worse"), [(0, 5), (5, 3), (3, 4), (4, 2)])
def test_select_worst_code_ranks_giving_up_below_other_failures(milder, worse):
    assert select_worst_code([ExitCode(milder), ExitCode(worse)]) == worse
