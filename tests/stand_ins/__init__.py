"""Controllers that behave as the source of real products does, one file a product."""
