"""The file writer, when the file cannot grow. A limit on file size stands for a full disk."""

import resource
from contextlib import contextmanager
from pathlib import Path

import pytest

import chainwatch
from support.emcee_runs import (
    CHAIN_PATH,
    ManualClock,
    assert_matches_plain_emcee,
    create_file_sampler,
    read_stored_step_count,
    run_until_step,
    write_fast_script,
)
from support.processes import run_cli
from support.reports import UNREACHABLE_CRITERIA, parse_last_json_line

STORED_STEP_COUNT = 512  # these fill their chunks, so the file must grow for one more step


@contextmanager
def limit_file_size(byte_count):
    previous_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, previous_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, previous_limits)


@pytest.fixture(scope="module", params=[None, "gzip"], ids=["plain", "gzip"])
def original_content(request, tmp_path_factory):
    """The bytes of a file with `STORED_STEP_COUNT` steps."""
    path = tmp_path_factory.mktemp("full-disk") / CHAIN_PATH
    sampler = create_file_sampler(path, {"compression": request.param})
    run_until_step(sampler, STORED_STEP_COUNT, quiet=True)
    return path.read_bytes()


@pytest.fixture
def run_until_disk_is_full(original_content, monkeypatch):
    def run_sampler(free_byte_count):
        Path(CHAIN_PATH).write_bytes(original_content)
        clock = ManualClock(monkeypatch)
        sampler = create_file_sampler(function=clock.create_model(call_seconds=0.005))
        monitor = chainwatch.Monitor(criteria=UNREACHABLE_CRITERIA)
        with (
            limit_file_size(len(original_content) + free_byte_count),
            pytest.raises(OSError, match="File too large"),
        ):
            chainwatch.run(sampler, None, 5000, monitor=monitor, quiet=True)
        return sampler, monitor.report()

    return run_sampler


def assert_run_is_resumable(sampler, report):
    stored_step_count = read_stored_step_count()
    assert report.steps == stored_step_count
    assert report.stop_reason == "error"
    sampler.run_mcmc(None, 10)
    assert_matches_plain_emcee(sampler, stored_step_count + 10)


@pytest.mark.parametrize("free_byte_count", [0, 5000, 100_000])
def test_stored_bytes_are_unchanged_when_first_step_does_not_fit(
    run_until_disk_is_full, original_content, free_byte_count
):
    sampler, report = run_until_disk_is_full(free_byte_count)
    assert read_stored_step_count() == STORED_STEP_COUNT
    assert Path(CHAIN_PATH).read_bytes().startswith(original_content)
    assert_run_is_resumable(sampler, report)


@pytest.mark.parametrize("free_byte_count", [400_000, 500_000])
def test_chain_is_resumable_when_later_batch_does_not_fit(run_until_disk_is_full, free_byte_count):
    sampler, report = run_until_disk_is_full(free_byte_count)
    assert report.steps > STORED_STEP_COUNT
    assert_run_is_resumable(sampler, report)


def test_run_command_exits_3_when_script_catches_write_error():
    script = write_fast_script(f"""
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))
        try:
            create_fast_sampler("{CHAIN_PATH}").run_mcmc(p0, 10**6)
        except OSError:
            pass
    """)
    result = run_cli("run", "--discard", 1000, "--json", script)
    record = parse_last_json_line(result.stdout)
    assert result.returncode == 3
    assert record["stop_reason"] == "error"
    assert record["steps"] == read_stored_step_count() < 1000
