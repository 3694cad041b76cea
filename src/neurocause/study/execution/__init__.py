"""Where work runs, and how it is kept: workers, the cache, and resuming."""
