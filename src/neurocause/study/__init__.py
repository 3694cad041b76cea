"""The workflows, and what they own: the cache, saved models, output folders and parallel execution."""
