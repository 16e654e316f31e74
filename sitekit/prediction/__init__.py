"""From spectra to reported calls, and their output formats."""
