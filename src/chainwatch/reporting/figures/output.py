"""Save a figure to a file, and show it in a notebook."""

import io
import sys
from pathlib import Path

from chainwatch.common.errors import InputError
from chainwatch.common.optional_modules import import_optional_module
from chainwatch.common.output_files import OutputFile, StrPath
from chainwatch.reporting.figures.options import MatplotlibFigure

_CREATOR = "chainwatch plot"  # in the metadata, it marks a file that may be replaced
_FORMATS_WITH_METADATA = ("png", "pdf", "svg", "eps")
_DOTS_PER_INCH = 110


class FigureFile(OutputFile):
    """An image file in the format of its suffix, or PNG if it has none."""

    def __init__(self, path: StrPath) -> None:
        super().__init__(path, "figure", [_CREATOR.encode()])
        self._image_format = Path(path).suffix.removeprefix(".").lower() or "png"

    def write_figure(self, figure: MatplotlibFigure) -> None:
        self.write_bytes(_render_figure(figure, self._image_format))


def enable_notebook_display(figure: MatplotlibFigure) -> None:
    """Make a notebook show ``figure`` exactly once, whether or not it is the value of the cell."""
    vars(figure)["_repr_png_"] = lambda: _render_figure(figure, "png")
    if "ipykernel" not in sys.modules:
        return
    # pyplot shows each open figure when the cell ends. So close one that the cell itself shows.
    pyplot = import_optional_module("matplotlib.pyplot")
    pyplot.figure(figure)
    vars(figure)["_repr_mimebundle_"] = lambda **_: pyplot.close(figure)


def _render_figure(figure: MatplotlibFigure, image_format: str) -> bytes:
    if image_format not in figure.canvas.get_supported_filetypes():
        raise InputError(f"cannot draw a .{image_format} file: use .png, .pdf or .svg")
    buffer = io.BytesIO()
    if image_format in _FORMATS_WITH_METADATA:
        metadata = {"Creator": _CREATOR}
        figure.savefig(buffer, format=image_format, dpi=_DOTS_PER_INCH, metadata=metadata)
    else:
        figure.savefig(buffer, format=image_format, dpi=_DOTS_PER_INCH)
    return buffer.getvalue()
