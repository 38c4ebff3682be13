"""The same loop in plain NumPy, which knows the true geometry. Usage: numpy_loop.py shack_hartmann|pyramid"""

import sys

import numpy as np
from optics import LENSLET_PIXELS, Array, Optics, settled_strehl

GAIN, LEAK, CUT, POKE_UM = 0.4, 0.01, 0.02, 0.02


def centroids(image: Array, flat_image: Array) -> Array:
    def boxes(frame: Array) -> Array:
        across = len(frame) // LENSLET_PIXELS
        tiles = frame.reshape(across, LENSLET_PIXELS, across, LENSLET_PIXELS).swapaxes(1, 2)
        return tiles.reshape(-1, LENSLET_PIXELS, LENSLET_PIXELS)

    light = boxes(flat_image).sum(axis=(1, 2))
    spots = boxes(image)[light > 0.5 * light.max()]
    moments = [spots.sum(axis=axis) @ np.arange(LENSLET_PIXELS) for axis in (1, 2)]
    return np.ravel(moments / spots.sum(axis=(1, 2)))


def pyramid_slopes(image: Array, flat_image: Array) -> Array:
    def pupils(frame: Array) -> Array:
        return np.array([quarter for half in np.vsplit(frame, 2) for quarter in np.hsplit(half, 2)])

    light = pupils(flat_image).sum(axis=0)
    a, b, c, d = pupils(image)[:, light > 0.5 * np.median(light[light > light.mean()])]
    return np.ravel(np.array([b + d - a - c, c + d - a - b]) / np.mean(a + b + c + d))


def strehl_of(sensor: str) -> float:
    optics = Optics(sensor)
    measure = pyramid_slopes if sensor == "pyramid" else centroids
    command = np.zeros(optics.mirror.num_actuators)
    flat_image = optics.observe(command)[0]

    def slopes(image: Array) -> Array:
        return measure(image, flat_image) - measure(flat_image, flat_image)

    pokes = POKE_UM * np.eye(len(command))
    interaction = np.transpose(
        [slopes(optics.observe(poke)[0]) - slopes(optics.observe(-poke)[0]) for poke in pokes]
    )
    control = np.linalg.pinv(interaction / (2 * POKE_UM), CUT)

    strehls = []
    for path_m in optics.star():
        image, strehl = optics.observe(command, path_m)
        command = (1 - LEAK) * command - GAIN * control @ slopes(image)
        strehls.append(strehl)
    return settled_strehl(strehls)


if __name__ == "__main__":
    print(f"Strehl {strehl_of(sys.argv[1]):.3f}")
