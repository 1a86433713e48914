"""Proves to the API server who the caller is."""
