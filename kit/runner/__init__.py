"""Running a study. Start at steps.py, which takes one case from its item to its verdict, and then running.py."""
