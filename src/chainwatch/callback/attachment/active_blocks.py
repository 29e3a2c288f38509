"""The `attach` blocks that this process is in."""

from typing import TYPE_CHECKING

from chainwatch.callback.session import SamplingSession

if TYPE_CHECKING:  # it imports emcee, which the callbacks for zeus and PyMC do not need
    from chainwatch.callback.attachment.block import AttachedBlock

active_blocks: list[AttachedBlock] = []  # the outermost first; only `activation` changes it


def get_innermost_block() -> AttachedBlock | None:
    """Return the block that is in force. A pool's workers may outlive the one they inherited."""
    if active_blocks and active_blocks[-1].session.registry.reaches_owner:
        return active_blocks[-1]
    return None


def get_enclosing_session() -> SamplingSession | None:
    block = get_innermost_block()
    return block.session if block else None
