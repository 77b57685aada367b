"""Means, intervals and comparisons."""

from kit.analysis.statistics.means import detectable_difference

__all__ = ["detectable_difference"]
