"""Operators that OLM v0 or OLM v1 installed."""
