"""Ranks, AUC and intervals."""
