"""Reads labelled photos as people have them, repairs what it can and audits the rest."""
