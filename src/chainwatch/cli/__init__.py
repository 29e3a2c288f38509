"""The command line: the entry point, the flags, and one module for each command."""
