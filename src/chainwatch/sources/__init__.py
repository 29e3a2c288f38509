"""One `ChainSource` for each format. A source never sleeps, locks or writes."""
