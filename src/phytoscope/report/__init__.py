"""The report: one page that says how far the models can be trusted."""
