"""Calls of `run` that overlap in threads."""

import logging
import threading

import chainwatch
from support.samplers import compute_gaussian_log_prob, create_gaussian_sampler, draw_initial_state

TIMEOUT_SECONDS = 60


def test_run_keeps_log_lines_after_earlier_run_in_other_thread_ends(capsys):
    first_has_begun = threading.Event()
    second_has_begun = threading.Event()

    def wait_for_second_run(coords):
        first_has_begun.set()
        second_has_begun.wait(TIMEOUT_SECONDS)
        return compute_gaussian_log_prob(coords)

    def wait_for_end_of_first_run(coords):
        second_has_begun.set()
        thread.join(TIMEOUT_SECONDS)
        return compute_gaussian_log_prob(coords)

    first = create_gaussian_sampler(function=wait_for_second_run)
    second = create_gaussian_sampler(function=wait_for_end_of_first_run)
    thread = threading.Thread(target=chainwatch.run, args=(first, draw_initial_state(first), 3))
    thread.start()
    assert first_has_begun.wait(TIMEOUT_SECONDS)
    chainwatch.run(second, draw_initial_state(second), 7)

    log = capsys.readouterr().err
    assert log.count("step 3 | not converged (max_steps)") == 1
    assert log.count("step 7 | not converged (max_steps)") == 1
    logger = logging.getLogger("chainwatch")
    assert logger.handlers == []
    assert logger.level == logging.NOTSET
