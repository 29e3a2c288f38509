"""The sections of speed.py. Each runs in an empty working directory, and prints its rows."""
