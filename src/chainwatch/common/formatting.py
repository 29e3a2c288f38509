"""Names, lists and numbers as text."""

import math
from collections.abc import Sequence

_MAX_FIXED_POINT_VALUE = 1e9  # from which a number is written with an exponent


def decode_label(label: object) -> str:
    """Return ``label`` as text. HDF5 gives strings as bytes."""
    return label.decode(errors="replace") if isinstance(label, bytes) else str(label)


def format_list(items: Sequence[object], max_count: int = 6) -> str:
    """Join the first ``max_count`` items with commas, and count the rest."""
    text = ", ".join(str(item) for item in items[:max_count])
    return text if len(items) <= max_count else f"{text} and {len(items) - max_count} more"


def format_element_name(name: str, index: tuple[object, ...]) -> str:
    """Return a name such as ``x[0,1]``, or ``name`` itself for a scalar."""
    return f"{name}[{','.join(map(str, index))}]" if index else name


def format_number(value: float, decimal_count: int = 0) -> str:
    """Format ``value`` with ``decimal_count`` decimals, or as a dash if it is NaN."""
    if math.isnan(value):
        return "-"
    return f"{value:.{decimal_count}f}" if abs(value) < _MAX_FIXED_POINT_VALUE else f"{value:.2g}"


def format_rounded(value: float, error: float) -> str:
    """Format ``value`` to the decimal position of the first digit of ``error``."""
    if not math.isfinite(value):
        return format_number(value)
    if not 0 < error < math.inf:
        return f"{value:.10g}"
    error_exponent = math.floor(math.log10(error))
    value_exponent = math.floor(math.log10(max(abs(value), error)))
    value = round(float(value), -error_exponent) + 0.0  # the addition turns -0.0 into 0.0
    if (value_exponent < -4 and error_exponent < -8) or error_exponent > 4:
        return f"{value:.{min(16, value_exponent - error_exponent)}e}"
    return f"{value:.{max(0, -error_exponent)}f}"
