import sys

from phytoscope.cli import main

sys.exit(main())
