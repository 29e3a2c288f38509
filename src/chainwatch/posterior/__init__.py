"""The results of a fit: its samples, summary, evidence and plots."""
