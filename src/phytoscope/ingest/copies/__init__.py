"""Finds copies: similar colours or layout propose a pair, and alignment of fine detail confirms it."""
