"""Self-contained HTML reports. Those that name a participant say that they are private."""
