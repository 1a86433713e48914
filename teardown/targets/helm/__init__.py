"""Helm releases, read from their records in the cluster."""
