"""Quality control and preprocessing of one spectrum."""
