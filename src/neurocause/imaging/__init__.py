"""What is done to one participant's images."""
