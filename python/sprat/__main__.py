"""`python -m sprat` is the `sprat` command."""

from sprat._cli.app import main

main()
