"""Figures for a notebook or a paper."""
