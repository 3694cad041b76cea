"""Models on disk: stable tags, explicit fields and migrations."""
