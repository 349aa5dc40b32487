"""Feature extractors shared by detectors and classifiers."""
