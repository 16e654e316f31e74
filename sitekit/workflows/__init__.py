"""One function for each command, shared by the command line, the web app and the Python API."""
