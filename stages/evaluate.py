import sys

from phytoscope.evaluation.evaluate import evaluate
from phytoscope.resolved import stage

with stage() as resolved:
    evaluate(sys.argv[1], resolved.device)
