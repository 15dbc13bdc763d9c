"""`python -m shardjoin`."""

import sys

from shardjoin.cli import main

sys.exit(main())
