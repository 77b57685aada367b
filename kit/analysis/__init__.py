"""Reads result files and nothing else."""
