"""Inputs, processes and listeners that several tests use."""
