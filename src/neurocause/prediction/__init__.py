"""A trained model, and what it says of new people."""
