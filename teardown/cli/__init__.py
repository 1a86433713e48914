"""Commands, options and exit codes: wiring only."""
