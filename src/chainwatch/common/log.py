"""The logger ``chainwatch``."""

import logging

from chainwatch.common.escaping import escape_to_ascii

logger = logging.getLogger("chainwatch")


def _escape_record(record: logging.LogRecord) -> bool:
    """Keep a name or a path in a message from breaking the line or controlling a terminal."""
    record.msg = escape_to_ascii(record.getMessage())
    record.args = ()
    return True


logger.addFilter(_escape_record)
