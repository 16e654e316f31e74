"""The entry point of `python -m sitekit_cli`."""

from sitekit_cli.main import main

main()
