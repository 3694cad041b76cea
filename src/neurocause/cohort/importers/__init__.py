"""Studies as they are downloaded, turned into cohorts with one vocabulary."""
