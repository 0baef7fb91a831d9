"""The command line. It only parses arguments and prints."""

from apprentice.cli.app import main

__all__ = ["main"]
