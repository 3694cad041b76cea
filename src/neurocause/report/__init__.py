"""Self-contained HTML reports. They hold aggregates only, never a participant's id."""
