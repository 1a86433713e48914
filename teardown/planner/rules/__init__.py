"""What the objects in a plan need, and what removing them risks."""
