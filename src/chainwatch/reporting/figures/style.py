"""The colours and the axis labels that the figures share."""

import textwrap
from dataclasses import dataclass
from typing import Self

from matplotlib.mathtext import MathTextParser
from matplotlib.text import Text

from chainwatch.common.escaping import escape_control_characters

RUN_COLORS = ("#34618d", "#2a9d6f", "#8e6bb8", "#b8902a", "#3aa6b9", "#7a7a7a")
TARGET_COLOR = "#2a9d6f"
PROBLEM_COLOR = "#d62728"

_DEFAULT_LINE_WIDTH = 13  # characters: the height of one trace panel
_MAX_LINE_COUNT = 2


@dataclass(frozen=True)
class AxisLabel:
    """A parameter's LaTeX label, or its name, in which a dollar sign is plain text."""

    text: str
    is_latex: bool

    @classmethod
    def from_parameter(
        cls, name: str, latex: str | None = None, line_width: int = _DEFAULT_LINE_WIDTH
    ) -> Self:
        """Use ``latex`` if matplotlib, which supports only part of LaTeX, can typeset it."""
        if latex is not None and _can_typeset(latex):
            return cls(latex, is_latex=True)
        text = textwrap.fill(
            escape_control_characters(name),
            line_width,
            max_lines=_MAX_LINE_COUNT,
            placeholder="...",
        )
        return cls(text, is_latex=False)

    @property
    def escaped_text(self) -> str:
        """The form to use within a text that matplotlib parses for mathematics."""
        return self.text if self.is_latex else self.text.replace("$", r"\$")

    def apply_to_artist(self, artist: Text) -> None:
        artist.set_text(self.text)
        artist.set_parse_math(self.is_latex)


def _can_typeset(latex: str) -> bool:
    try:
        MathTextParser("path").parse(latex)
    except KeyError, ValueError:
        return False
    return True
