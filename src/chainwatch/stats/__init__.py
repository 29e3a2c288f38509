"""Statistics as pure functions on arrays. Nothing here knows of samplers, files or verdicts."""
