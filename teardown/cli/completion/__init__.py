"""Tab completion. It runs on every key press, so only `live` may import the heavy layers."""
