"""Rows of cells as aligned text, CSV and HTML."""

import csv
import io
from collections.abc import Sequence

from chainwatch.common.escaping import escape_control_characters


def format_aligned_table(rows: Sequence[Sequence[str]], text_column_count: int = 1) -> str:
    """Align the first ``text_column_count`` columns and the last one left, and the rest right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for *cells, last_cell in rows:
        padded_cells = [
            cell.ljust(widths[index]) if index < text_column_count else cell.rjust(widths[index])
            for index, cell in enumerate(cells)
        ]
        lines.append("  ".join([*padded_cells, last_cell]).rstrip())
    return "\n".join(lines)


def format_csv_row(cells: Sequence[object]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="").writerow(cells)
    return buffer.getvalue()


def format_html_table(caption: str, rows: Sequence[Sequence[str]], notes: Sequence[str]) -> str:
    """Return a table whose first row is its header, between a caption and notes."""
    import html  # only a notebook needs it

    def wrap_in_tags(tag: str, texts: Sequence[str]) -> str:
        escaped_texts = (html.escape(escape_control_characters(text)) for text in texts)
        return "".join(f"<{tag}>{text}</{tag}>" for text in escaped_texts)

    header, *body = rows
    html_rows = [wrap_in_tags("th", header), *(wrap_in_tags("td", row) for row in body)]
    table = "".join(f"<tr>{row}</tr>" for row in html_rows)
    return (
        f"<div>{wrap_in_tags('p', [caption])}<table>{table}</table>{wrap_in_tags('p', notes)}</div>"
    )
