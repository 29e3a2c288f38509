"""Job arrays and event commands, with real processes and file events."""

import os
import shlex
from pathlib import Path

import chainwatch
from support.live_samplers import RELAXED_CRITERIA_FLAGS, write_throttled_script
from support.processes import CHAINWATCH, run_cli, wait_until
from support.simulation import draw_bimodal_steps, draw_steps, read_json
from support.synthetic import write_emcee


def create_logging_command(last_statement):
    fields = '"$CHAINWATCH_EVENT" "$CHAINWATCH_FILE" "$CHAINWATCH_STEPS"'
    return shlex.join(["sh", "-c", f"printf '%s|%s|%s\\n' {fields} >> events; {last_statement}"])


def read_events():
    return Path("events").read_text().splitlines() if Path("events").exists() else []


def test_array_jobs_are_stopped_one_by_one(start_process):
    os.mkdir("fits")
    flags = ["--count", 2, "--stop-file", "{path}.stop", "--status", "all.json"]
    watcher = start_process(
        *CHAINWATCH, "watch", "--each", "fits/", *flags, *RELAXED_CRITERIA_FLAGS
    )
    script = write_throttled_script(
        "create_throttled_sampler(sys.argv[1]).run_mcmc(p0, 10**6); print('saved')"
    )
    for path in ("fits/a.h5", "fits/bb.h5"):
        assert watcher.poll() is None
        result = run_cli("run", "--stop-file", f"{path}.stop", script, path)
        assert result.returncode == 0
        assert result.stdout == "saved\n"
    assert watcher.wait(60) == 0
    assert [fit["state"] for fit in read_json("all.json")["fits"]] == ["converged"] * 2


def test_event_commands_run_in_order_without_shell_expansion(start_process):
    os.mkdir("fits")
    path = "fits/$(touch x); a.h5"
    write_emcee(path, *draw_bimodal_steps(1000))
    command = create_logging_command("exit 7")
    watcher = start_process(
        *CHAINWATCH, "watch", "--each", "fits", "--count", 1, "--on-event", command
    )
    wait_until(read_events)
    os.replace(write_emcee("new.h5", *draw_steps(400)), path)
    _, log = watcher.communicate(timeout=60)
    assert read_events() == [f"problem|{path}|1000", f"reset|{path}|400", f"converged|{path}|400"]
    assert watcher.returncode == 0
    assert log.count("exit status 7") == 3
    assert not Path("x").exists()


def test_blocked_event_command_delays_no_stop_file():
    write_emcee("blocked.h5", *draw_bimodal_steps(1000))
    command = create_logging_command("while [ ! -e release ]; do sleep 0.05; done")
    options = {"each": True, "on_event": command, "stop_file": "{path}.stop"}
    with chainwatch.start_watcher(["blocked.h5", "a.h5"], **options):
        try:
            wait_until(read_events)
            write_emcee("a.h5", *draw_steps(400))
            wait_until(Path("a.h5.stop").exists)
            wait_until(lambda: len(read_events()) == 2)
        finally:
            Path("release").touch()
    assert read_events() == ["problem|blocked.h5|1000", "converged|a.h5|400"]
