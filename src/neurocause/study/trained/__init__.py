"""A model that is trained for new people: its stored form, and what it says of them."""
