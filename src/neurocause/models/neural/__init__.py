"""What the neural classifiers share: one training loop, and a few layers."""
