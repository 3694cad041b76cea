"""The cohort table, its column descriptions and the files it names."""
