"""Brain networks from region series. In every matrix, the row is the source."""
