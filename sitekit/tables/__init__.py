"""Delimited text and workbooks as rows of text, with no domain knowledge."""
