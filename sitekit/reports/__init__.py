"""Self-contained HTML reports, and the text that they share with the command line and the web app."""
