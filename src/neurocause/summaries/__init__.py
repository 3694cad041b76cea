"""A record as text. Each sentence names its source column, so leaving a column out removes its text too."""
