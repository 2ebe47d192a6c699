"""The `sprat` command. `commands` has one file for each subcommand."""
