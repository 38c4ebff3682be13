# A night of 120 simulated seconds, for any configuration that `aortc sim` can play:
#   aortc sim modal.yaml --script night.yaml --frames 120000 --trace night.csv
# Each step moves what it names from its value at `at_s` to the given one, within `over_s`.

# It starts with a bright star, good seeing and a vibration.
- {at_s: 0, seeing: 0.5, wind: 8, photons: 5000, vibration_um: 0.2, vibration_hz: 40, delay_frames: 2}

# The vibration drifts.
- {at_s: 15, over_s: 20, vibration_hz: 60}

# The seeing and the wind double.
- {at_s: 38, over_s: 12, seeing: 1.0, wind: 16}

# The delay grows by half a frame.
- {at_s: 55, over_s: 5, delay_frames: 2.5}

# A cloud hides the star for three seconds, so the loop holds. The daemon counts `safety.hold_s` in real
# time: raise it where the simulator runs at under half its rate.
- {at_s: 67, over_s: 1, photons: 2}
- {at_s: 71, over_s: 1, photons: 5000}

# The star fades a hundredfold.
- {at_s: 82, over_s: 25, photons: 50}
