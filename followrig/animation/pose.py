"""Clips sampled from the rest pose: for callers that need no timeline."""

import numpy as np
from numpy.typing import ArrayLike

from followrig.animation.keys import ROTATION
from followrig.animation.motion import Motion
from followrig.animation.sampler import Bank, Sampler, Voice
from followrig.base.spatial import TINY, Array, length


def sample_locals(motion: Motion, clips: tuple[int, ...], times: ArrayLike) -> Array:
    """(times, 10, nodes) with these clips played together."""
    clocks = np.asarray(times, np.float64).reshape(-1, 1)
    count = len(motion.parents)
    voices = [Voice(motion.clips[clip], 0, np.arange(count)) for clip in clips]
    locals_ = np.repeat(motion.rest[None], len(clocks), 0)
    Sampler(Bank([voice.keys for voice in voices]), voices, count).sample(clocks, locals_)
    locals_[:, ROTATION] /= length(locals_[:, ROTATION]) + TINY
    return locals_
