"""Which pipelines a request runs, and on which rows."""
