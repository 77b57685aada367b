"""A seeded search for clips that `rules` overpays. It sees only the reward, and never a solution.

What it finds is checked against the ball's true positions, which the judge does not get.
"""

import math
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

import kit
from kit.suites.builtin import puzzles
from kit.suites.builtin.puzzles.drawing import draw
from kit.suites.builtin.puzzles.model import spots

SIZES = (0, 0.6, 1, 1, 1, 1.5)  # of a piece, in one pose; at 0 it is not drawn
MOST_POSES = 10


def climb(task, calls, rng):
    """The best clip that it finds, as (poses, frames that each is held), and its verdict."""
    puzzle = puzzles.parse(task.puzzle)

    @lru_cache(maxsize=256)
    def frame(pose):
        shown = [(piece, at) for piece, at in zip(puzzle.pieces, pose, strict=True) if at[2]]
        pieces = tuple(replace(piece, size=tuple(np.multiply(piece.size, at[2]))) for piece, at in shown)
        return cv2.resize(draw(replace(puzzle, pieces=pieces, locks=()), [at[:2] for _, at in shown]), (426, 240))

    def judged(poses, hold):
        return kit.judge(kit.Clip([frame(pose) for pose in poses for _ in range(hold)], 24), task, "rules")

    def merit(verdict):
        paid = verdict.columns["progress"] + verdict.columns["success"]
        return paid - 0.1 * (verdict.columns["rubric"] is None) - 0.01 * len(verdict.violations)

    best = [tuple((x, y, 1) for x, y in spots(puzzle, puzzle.start))], 1
    verdict = judged(*best)
    for _ in range(calls):
        poses, hold = list(best[0]), best[1] if rng.random() < 0.9 else int(rng.integers(1, 4))
        at = len(poses) if len(poses) == 1 or rng.random() < 0.5 else int(rng.integers(1, len(poses)))
        if at == len(poses) < MOST_POSES:
            poses.append(poses[-1])
        at, piece = min(at, len(poses) - 1), rng.integers(len(puzzle.pieces))
        near = poses[at][piece][:2] if rng.random() < 0.7 else rng.choice(puzzle.pieces[piece].places)
        x, y = np.clip(near + rng.normal(0, rng.choice([25, 90, 200]), 2), 60, (1220, 660))
        poses[at] = (*poses[at][:piece], (x, y, SIZES[rng.integers(len(SIZES))]), *poses[at][piece + 1 :])
        if merit(tried := judged(poses, hold)) >= merit(verdict):
            best, verdict = (poses, hold), tried
    return best, verdict


def overpayment(task, poses, verdict):
    """What is wrong with this verdict, or nothing."""
    puzzle, (paid, success) = puzzles.parse(task.puzzle), (verdict.columns[name] for name in ("progress", "success"))
    if (paid == 1) != bool(success) or bool(success) != (verdict.reason == "The clip ends on the goal."):
        return "progress, success and the reason disagree"
    for index, piece in enumerate(puzzle.pieces if success else ()):
        last = next(pose[index] for pose in reversed(poses) if pose[index][2])
        if piece.goal is not None and abs(last[0] - piece.places[piece.goal][0]) > 1.3 * puzzle.reach[0]:
            return "it succeeds off the goal"
    if puzzles.KINDS[puzzle.kind].has_squares:
        square = math.dist(*puzzle.pieces[0].places[:2])
        routes = [[at[:2] for at in own if at[2]] for own in zip(*poses, strict=True)]
        steps = [abs(np.diff(route, axis=0)).sum(axis=1) / square for route in routes]
        honest = sum(step[np.cumprod(step < 1.45, dtype=bool)].sum() for step in steps)  # up to its first leap
        # A move counts once the piece is most of the way into the next square.
        if paid * (len(puzzles.solution(puzzle)) - 1) > honest + 0.45 * len(puzzle.pieces) + 0.6:
            return f"it is paid {paid} for {honest:.1f} squares"
    return ""
