"""The bench page, the oversight page and the API."""
