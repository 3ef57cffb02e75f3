"""What the eye sees in a drawn curve."""

import numpy as np

POINTS = 1001
CORNER_DEGREES = 20


def sharpest_turn(curve: np.ndarray, spread: float) -> float:
    """The largest turn in degrees within 1/500 of a 4 by 3 picture's width.

    The curve is at `POINTS` even points, and the picture's height is `spread`.
    """
    angles = np.degrees(np.arctan(np.diff(curve) / spread * 0.75 * (POINTS - 1)))
    return float(np.abs(angles[2:] - angles[:-2]).max())
