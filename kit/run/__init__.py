"""Running a study. Start at pipeline.py, which orders the stages; stages.py does each one."""
