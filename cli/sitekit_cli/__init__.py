"""The `sitekit` command. Each subcommand parses its options, calls one workflow and formats the result."""
