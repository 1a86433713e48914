"""What the fixtures in conftest.py hand to tests."""
