"""The trials' only access to the internals of chainwatch's batched HDF5 writer."""

from chainwatch.callback.storage import file_writer


def set_write_interval(seconds):
    """Make every writer in this process write at this interval."""
    file_writer.MIN_WRITE_INTERVAL_SECONDS = seconds
    file_writer.MAX_WRITE_INTERVAL_SECONDS = seconds


def create_batched_writer(backend, step_count):
    """Return a function that appends a list of states to the backend's file in one write."""
    writer = file_writer.FileWriter(backend)
    writer.grow(step_count, None)

    def write_states(states, accepted):
        with writer.buffer_steps():
            for state in states:
                writer.save_step(state, accepted)
        writer.close()  # writes the buffer; the writer remains usable

    return write_states
