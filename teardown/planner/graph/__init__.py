"""Turns needs into ordered steps."""
