"""The site's safety state, which follows from its logged predictions and their AST results."""
