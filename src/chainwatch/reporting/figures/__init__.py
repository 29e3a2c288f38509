"""The diagnostic plot and the corner plot, drawn with matplotlib from reports and arrays."""
