"""``python -m mrbma``."""

import sys

from mrbma.cli import main

sys.exit(main())
