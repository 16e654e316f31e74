"""Validation of a model, and the paper's model comparison and feature analysis."""
