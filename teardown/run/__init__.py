"""Surveys the cluster for the planner, then carries its plan out."""
