"""The output formats of a summary: text, HTML, LaTeX, CSV and JSON."""
