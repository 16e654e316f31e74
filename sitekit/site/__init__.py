"""A site's directory: its settings, keys, models and audit log."""
