"""`python -m followrig`."""

import sys

from followrig.app.cli import main

sys.exit(main())
