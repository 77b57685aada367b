"""Paid and hosted work: what an error means for money, rate limits, and buying each clip once."""
