"""Running split-chain statistics: step batches go in, and read-only snapshots come out."""
