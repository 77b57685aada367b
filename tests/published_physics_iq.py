"""Physics-IQ's published steps, written out plainly: what the tests check against, and the benchmark's peer."""

import cv2
import numpy as np


def published_masks(frames, to_grey=cv2.COLOR_RGB2GRAY):
    background, masks = None, []
    for frame in frames:
        grey = cv2.GaussianBlur(cv2.cvtColor(frame, to_grey), (5, 5), 0)
        background = grey.astype(float) if background is None else background
        cv2.accumulateWeighted(grey, background, 0.3)
        mask = cv2.threshold(cv2.absdiff(grey, cv2.convertScaleAbs(background)), 10, 255, cv2.THRESH_BINARY)[1]
        for operation in (cv2.MORPH_OPEN, cv2.MORPH_CLOSE):
            mask = cv2.morphologyEx(mask, operation, np.ones((5, 5), np.uint8))
        masks.append(mask)
    return masks


def published_metrics(made, gold, to_grey=cv2.COLOR_RGB2GRAY):
    size = gold[0].shape[1] // 4, gold[0].shape[0] // 4
    a, b = (
        np.array([cv2.resize(mask, size) > 127 for mask in published_masks(frames, to_grey)]) for frames in (made, gold)
    )

    def iou(x, y):
        return (x & y).sum() / (x | y).sum() if (x | y).any() else 1.0

    return {
        "spatial_iou": iou(a.any(axis=0), b.any(axis=0)),
        "spatiotemporal_iou": np.mean(list(map(iou, a, b, strict=True))),
        "weighted_spatial_iou": np.minimum(a.mean(0), b.mean(0)).sum() / np.maximum(a.mean(0), b.mean(0)).sum(),
        "mse": np.mean(
            [
                ((cv2.resize(x, size) / 255 - cv2.resize(y, size) / 255) ** 2).mean()
                for x, y in zip(made, gold, strict=True)
            ]
        ),
    }
