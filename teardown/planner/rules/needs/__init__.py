"""Ordering rules: X needs Y, so Y stays until X is gone."""
