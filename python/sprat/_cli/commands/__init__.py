"""The subcommands of `sprat`. A function's docstring is its help text."""
