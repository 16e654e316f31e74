"""A site's finished model: its parts, its fitting and its files."""
