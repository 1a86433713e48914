"""Turns what the user asked for into a selection of objects."""
