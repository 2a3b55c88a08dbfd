"""`python -m cuload_gen` is `cuload-gen`."""

import sys

from cuload_gen.cli import main

sys.exit(main())
