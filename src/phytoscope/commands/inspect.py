"""Show what the pipeline will see in a folder of photos: classes, repairs, copies and what is left out."""

import argparse
import json

from phytoscope.ingest import options
from phytoscope.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source_arguments(parser)
    parser.add_argument("--all", action="store_true", help="list every problem, not the first 20 of each kind")
    parser.add_argument("--json", action="store_true", help="print every photo, box and problem as JSON")


def run(arguments: argparse.Namespace) -> int:
    from phytoscope.ingest import audit
    from phytoscope.ingest.survey import survey
    from phytoscope.listing import list_files
    from phytoscope.store import Provenance

    settings = options.settings_from(arguments.set)
    found = survey(list_files(options.photos_in(arguments.folder)), Provenance(), settings)
    reasons = audit.reasons_to_stop(found, settings)
    if arguments.json:
        print(json.dumps({"photos": audit.photo_rows(found), **audit.as_json(found), "stops": reasons}))
    else:
        problems = audit.problem_lines(found.problems.gravest_first(), None if arguments.all else 20, "--all")
        verdict = audit.summary(found) + [f"The pipeline would stop: {reason}" for reason in reasons]
        sections = filter(None, (problems, audit.class_table(found), verdict))
        print("\n\n".join("\n".join(map(printable, lines)) for lines in sections))
    return 0 if found.collection.photos else 1
