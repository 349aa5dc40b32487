"""Composing conf/ and params.yaml into resolved.yaml."""
