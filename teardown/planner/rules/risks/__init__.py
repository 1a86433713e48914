"""Reasons to refuse a plan."""
