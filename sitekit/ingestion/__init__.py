"""Importing spectra and labels, and deriving samples and their folds from them."""
