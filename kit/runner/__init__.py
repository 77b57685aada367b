"""Running a study: a loop over the helpers. Start at attempts.py, which takes one case from item to verdict."""
