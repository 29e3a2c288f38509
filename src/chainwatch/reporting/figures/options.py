"""The types in the signature of `plot`. Importing them does not import matplotlib."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypedDict

from numpy.typing import ArrayLike

from chainwatch.stats.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from matplotlib.typing import ColorType

type MatplotlibFigure = Figure
type _Color = ColorType
_ArtistOptions = Mapping[str, object] | None  # keyword arguments for matplotlib

Truths = Sequence[float | None] | Floats | Mapping[str, float | None]


class CornerOptions(TypedDict, total=False):
    """The options of the corner library that apply to an array of draws. It documents them."""

    # Of corner.corner.
    bins: int | Sequence[int]
    range: Sequence[float | tuple[float, float]] | None
    axes_scale: str | Sequence[str]
    weights: ArrayLike | None
    color: _Color | None
    hist_bin_factor: float | Sequence[float]
    smooth: float | None
    smooth1d: float | None
    label_kwargs: _ArtistOptions
    titles: Sequence[str] | None
    show_titles: bool
    title_quantiles: Sequence[float] | None
    title_fmt: str | None
    title_kwargs: _ArtistOptions
    truth_color: _Color
    scale_hist: bool
    quantiles: Sequence[float] | None
    verbose: bool
    fig: MatplotlibFigure | None
    max_n_ticks: int
    top_ticks: bool
    use_math_text: bool
    reverse: bool
    labelpad: float
    hist_kwargs: _ArtistOptions
    # Of corner.hist2d.
    levels: ArrayLike | None
    quiet: bool
    plot_datapoints: bool
    plot_density: bool
    plot_contours: bool
    no_fill_contours: bool
    fill_contours: bool
    contour_kwargs: _ArtistOptions
    contourf_kwargs: _ArtistOptions
    data_kwargs: _ArtistOptions
    pcolor_kwargs: _ArtistOptions
