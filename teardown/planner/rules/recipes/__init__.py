"""Applies recipes. Nothing here knows any product."""
