"""The JSON, CSV and array formats that sitekit stores and prints."""
