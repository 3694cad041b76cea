"""The workflows, a module for each command. Its packages hold what they share."""
