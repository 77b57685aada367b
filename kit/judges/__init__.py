"""Judging methods, one module each, all with `judge(clip, item, context) -> Verdict`. Each track lists its own."""
