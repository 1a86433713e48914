"""Why an object is stuck."""
