"""Keep a user's text from being interpreted by a terminal or a spreadsheet."""

_FORMULA_PREFIXES = ("=", "+", "-", "@")


def escape_control_characters(text: str) -> str:
    """Replace each character that is not printable with its backslash escape."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def escape_to_ascii(text: str) -> str:
    """Return ``text`` as one line of printable ASCII."""
    return escape_control_characters(text).encode("ascii", "backslashreplace").decode()


def escape_csv_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would evaluate as a formula."""
    prefix = "'" if text.lstrip().startswith(_FORMULA_PREFIXES) else ""
    return prefix + escape_control_characters(text)
