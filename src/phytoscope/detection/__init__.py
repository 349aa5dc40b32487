"""Detectors: one module per architecture, over shared anchors, matching and post-processing."""
