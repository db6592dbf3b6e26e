"""Evaluations: questions with known answers about generated projects, graded by code."""
