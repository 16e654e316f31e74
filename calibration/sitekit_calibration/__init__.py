"""Calibration, error-limit thresholds and metrics for any binary classifier."""
