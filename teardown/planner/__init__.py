"""Pure functions from a snapshot to a plan: no network, clock or files."""
