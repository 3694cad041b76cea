"""What depends on one visit alone, computed once and cached: preprocessing, networks, volumes and summaries."""
