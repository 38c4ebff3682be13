"""A proportional-integral law in its own process, between two loops: see docs/control-laws.md.

aortc run measure.yaml guard.yaml
python3 law.py    # in a second terminal
"""

from pathlib import Path

import numpy as np

import aortc

FOLDER = Path(__file__).parent
INTEGRAL_GAIN, PROPORTIONAL_GAIN = 0.3, 0.1


def main() -> None:
    with aortc.Camera(FOLDER / "guard.yaml") as moves:
        moves.wait_connected(None)
        with aortc.Mirror(FOLDER / "measure.yaml") as measurements:
            last = np.zeros(())
            for products, header, _ in measurements:
                # A loop that is not closed, or that distrusts a frame, repeats its last values.
                if header.own_clock or header.state != aortc.State.CLOSED or np.array_equal(products, last):
                    continue
                # The law sends moves and the second loop sums them, so that it cannot wind up or jump.
                move = -INTEGRAL_GAIN * products - PROPORTIONAL_GAIN * (products - last)
                moves.send(move.astype(np.float32), frame=header.frame, time_ns=header.time_ns)
                last = products


if __name__ == "__main__":
    main()
