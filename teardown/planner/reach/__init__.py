"""What a selection takes along, and what has to stay."""
