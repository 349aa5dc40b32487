import sys

from phytoscope.evaluation.validate import validate
from phytoscope.resolved import stage

with stage() as resolved:
    validate(sys.argv[1], resolved.device)
