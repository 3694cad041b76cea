"""One file at a time: tables, series, volumes and their sidecars."""
