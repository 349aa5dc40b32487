from pathlib import Path

from phytoscope.report.page import write_report
from phytoscope.resolved import stage

with stage():
    write_report(Path("report"))
