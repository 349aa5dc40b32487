"""One module per `phytoscope` subcommand, each with `add_arguments(parser)` and `run(arguments)`."""
