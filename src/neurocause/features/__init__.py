"""A predictor's inputs: data sets, and how each kind of input is extracted and transformed."""
