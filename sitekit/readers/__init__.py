"""Readers of spectra, feature tables, labels and identifications."""
