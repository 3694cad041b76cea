"""Where and how work is done: the cache, workers, clusters and output folders."""
