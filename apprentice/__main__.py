"""`python -m apprentice`."""

import sys

from apprentice.cli import main

if __name__ == "__main__":
    sys.exit(main())
