"""Tasks for working on the repository. The Makefile's targets run them."""
