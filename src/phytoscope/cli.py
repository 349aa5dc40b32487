"""The `phytoscope` command."""

import argparse
import io
import os
import pkgutil
import sys
from importlib import import_module

from phytoscope import commands
from phytoscope.errors import UserError
from phytoscope.text import printable


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="phytoscope", description=sys.modules["phytoscope"].__doc__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(commands.__path__):
        command = import_module(f"{commands.__name__}.{found.name}")
        subparser = subparsers.add_parser(
            found.name.replace("_", "-"), help=command.__doc__, description=command.__doc__
        )
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows pipe cannot hold every name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = arguments.run(arguments)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (UserError, OSError) as error:
        print("error:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return status
