"""Loads and checks recipes."""
