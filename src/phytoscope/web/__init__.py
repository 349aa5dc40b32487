"""A page and a JSON endpoint for diagnosing photos."""
