"""Matching variants and alleles between traits, on tables alone."""
