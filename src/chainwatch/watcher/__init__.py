"""The watcher: it tails growing chain files, and signals when they have converged."""
