"""What people and machines read, drawn from plans and events."""
