"""Reads YAML, JSON and manifests, within limits."""
