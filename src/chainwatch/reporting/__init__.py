"""Where reports go: the log, the terminal, the status file and lines of JSON."""
