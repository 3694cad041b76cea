"""Which connections, places and fields carry a result."""
