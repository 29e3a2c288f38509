"""Read a run completely, waiting where its source asks for a retry. The watcher does not wait."""

from collections.abc import Iterator

from chainwatch.accumulator.step_batch import StepBatch
from chainwatch.common.errors import InputError
from chainwatch.sources.run_input import RunInput

READ_TIMEOUT_SECONDS = 30.0  # in which a file gains no step and gives no read that can be trusted


def read_all_batches(run_input: RunInput) -> Iterator[StepBatch]:
    """Yield batches until all steps that the first poll finds are consumed."""
    clock = run_input.clock
    previous_counts = None
    deadline = 0.0
    while True:
        yield from run_input.poll_batches()
        source = run_input.source
        assert source
        if source.is_caught_up:
            return
        counts = (source.consumed_step_count, source.available_step_count)
        if counts != previous_counts:
            previous_counts = counts
            deadline = clock.get_time() + READ_TIMEOUT_SECONDS
        elif clock.get_time() > deadline:
            raise InputError(
                f"no consistent read of {run_input.name} within {READ_TIMEOUT_SECONDS:.0f} s: "
                f"read {source.consumed_step_count} of {source.available_step_count} steps"
            )
        clock.sleep(source.retry_delay or 0)


def reread_batches(run_input: RunInput, start_step: int, parameters: slice) -> Iterator[StepBatch]:
    """Yield the consumed steps from ``start_step`` again, with only ``parameters``."""
    source = run_input.source
    if source is None or source.last_step is None:
        return
    stop_step = source.consumed_step_count
    last_step = source.last_step.slice_parameters(parameters)
    for full_batch in source.cached_batches or read_all_batches(run_input.clone_input(parameters)):
        batch = full_batch.slice_parameters(parameters)
        is_last = batch.stop_step >= stop_step
        if batch.layout != source.layout or (is_last and not batch.contains_draws(last_step)):
            break
        yield batch.slice_steps(start_step, stop_step)
        if is_last:
            return
    with run_input.name_errors():
        raise InputError("the run was reset or replaced while it was being read")
