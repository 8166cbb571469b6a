"""Validated, immutable inputs: the data and the prior."""
