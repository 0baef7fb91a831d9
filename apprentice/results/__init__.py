"""The result, its verdict, its text and its file."""
