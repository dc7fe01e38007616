"""The synthetic scenes behind the imaging examples. Run this file to make their data again."""

import numpy as np
from PIL import Image
from scipy import ndimage

from mcmcdsl.resources import models_folder


def house():
    """In colour, [3, 24, 24]."""
    i, j = np.indices((24, 24))
    picture = np.tile([0.45, 0.7, 0.9], (24, 24, 1))
    picture[i >= 19] = [0.2, 0.6, 0.2]
    picture[np.hypot(i - 4.5, j - 19) < 3] = [0.9, 0.85, 0.15]
    picture[(i >= 11) & (i < 20) & (abs(j - 9) <= 5)] = [0.9, 0.9, 0.8]
    picture[(i < 11) & (abs(j - 9) <= i - 4)] = [0.75, 0.15, 0.1]
    picture[(i >= 15) & (i < 20) & (abs(j - 9) <= 1)] = [0.3, 0.2, 0.1]
    return np.moveaxis(picture, 2, 0)


def shapes():
    i, j = np.indices((32, 32))
    return 0.15 + 0.7 * (np.hypot(i - 11, j - 11) < 8) + 0.35 * ((abs(i - 25) < 4) & (abs(j - 19) < 10))


def ring():
    i, j = np.indices((16, 16)) - 8
    radius = np.hypot(i, j)
    return np.exp(-((radius - 4.5) ** 2) / 1.6) * (0.7 + 0.3 * i / np.maximum(radius, 1))


def _save(planes, name):
    levels = np.rint(255 * np.clip(planes, 0, 1)).astype(np.uint8)
    Image.fromarray(np.moveaxis(levels, 0, 2)).save(models_folder() / name)


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    bell = np.array([1, 4, 6, 4, 1]) / 16
    _save(generator.normal(ndimage.convolve(house(), np.outer(bell, bell)[None]), 0.02), "deblurring.png")

    i, j = np.indices((32, 32))
    lost = (abs(i - j) < 2) | (np.hypot(i - 22, j - 14) < 3) | (generator.random((32, 32)) < 0.3)
    _save([generator.normal(shapes(), 0.03) * ~lost, ~lost], "inpainting.png")

    lengths, angles = 4.2 * generator.random(40) ** 0.7, generator.uniform(0, np.pi, 40)
    u, v = np.round(lengths * [np.cos(angles), np.sin(angles)], 3)
    i, j = np.indices((16, 16)).reshape(2, -1) - 8
    seen = np.exp(-2j * np.pi * (np.outer(u, j) + np.outer(v, i)) / 16) @ ring().ravel()
    columns = [u, v, *generator.normal([seen.real, seen.imag], 0.5)]
    np.savetxt(
        models_folder() / "ring.csv", np.transpose(columns), "%.3f", ",", header="u,v,re,im", comments=""
    )
