// A closed loop on frozen-flow turbulence, with a sensor that samples the wavefront, and its true errors.
#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "adapt/sky/sky_watch.hpp"
#include "tests/sky/dense.hpp"
#include "tests/support/random.hpp"

namespace aortc::test {

enum class BasisKind { zonal, smooth, skewed };

struct Vibration {
  size_t mode = 0;
  double hz = 0, rms = 0;  // in the units of the basis
};

// The pupil is 5 m across, and spans the 11 actuators of the middle row. Commands are in microns of
// wavefront.
struct TelescopeDesign {
  bool square_mirror = false;  // of 121 actuators with unlit corners, and otherwise a disc of 97
  bool has_map = true;
  bool serpentine = false;  // every other row is numbered backward
  double coupling = 0.2;
  BasisKind basis = BasisKind::smooth;  // a skewed one is neither orthogonal nor evenly scaled
  size_t modes = 0;                     // 0 for all
  double ridge = 1e-9;
  double outer_scale_m = 25, wind_m_s = 10;
  double delay_frames = 2, optical_gain = 1;
};

class SyntheticTelescope {
 public:
  static constexpr double kRateHz = 1000, kGain = 0.3, kWavelengthM = 1.65e-6;
  static constexpr size_t kFrames = 2048;

  // Means over the last block, in the units of the basis or of the names.
  struct Truth {
    std::vector<double> open, closed;
    double total_nm = 0, fitting_nm = 0, strehl = 0;
  };

  explicit SyntheticTelescope(const TelescopeDesign& design = {});

  size_t modes() const { return basis_.columns; }
  void silence(size_t actuator);
  // Runs some blocks, and gives the report on the last.
  nlohmann::json observe(int blocks);
  const Truth& truth() const { return truth_; }

  Settings settings;  // may be changed until the first block
  double r0_m = 0.15;
  double noise_um = 0.002;  // rms on a mode of norm 1
  std::vector<Vibration> vibrations;
  std::vector<double> aberration, held;  // static, for each mode; either may be empty
  bool has_probe = true;
  std::function<void(adapt::ModalBlock&)> damage;  // changes each block before it is reported on

 private:
  struct Place {
    int x, y;
  };
  struct Wave {
    double x_radians, phase;             // for each sample along x
    std::vector<double> cosines, sines;  // down the pupil, times the amplitude
  };

  void make_basis();
  void make_waves();
  void write_settings();
  void extend_screen(size_t shifts);
  std::vector<double> screen_at(size_t shift) const;
  std::vector<double> disturbance_now() const;
  void add_wavefront_truth(size_t shift, const std::vector<double>& modal);
  adapt::ModalBlock run_block();

  TelescopeDesign design_;
  Random random_{1};
  std::vector<Place> actuators_, samples_;  // in pitches, and in half pitches
  Dense influences_, basis_, mode_shapes_, control_, response_;
  std::vector<double> mode_sizes_;
  std::vector<Wave> waves_;
  std::vector<std::vector<double>> screen_, modal_screen_;  // for each shift, at an r0 of 1 m
  size_t frame_ = 0;
  std::vector<double> integral_, residual_squares_;
  std::deque<std::vector<double>> sent_;  // the newest first
  Truth truth_;
  std::optional<adapt::SkyWatch> watch_;
};

}  // namespace aortc::test
