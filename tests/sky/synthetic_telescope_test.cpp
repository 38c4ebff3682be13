#include "tests/sky/synthetic_telescope.hpp"

#include <cmath>
#include <complex>
#include <numbers>

namespace aortc::test {
namespace {

constexpr double kPi = std::numbers::pi;
constexpr int kRadius = 5, kSamplesAcross = 4 * kRadius + 1;
constexpr double kSampleM = 0.25;
constexpr int kWaves = 3000;

double variance_of(const std::vector<double>& values) {
  double sum = 0;
  for (const double value : values) sum += value;
  const auto count = static_cast<double>(values.size());
  return dot(values.data(), values.data(), values.size()) / count - std::pow(sum / count, 2);
}

}  // namespace

SyntheticTelescope::SyntheticTelescope(const TelescopeDesign& design) : design_(design) {
  for (int y = -kRadius; y <= kRadius; ++y) {
    for (int x = -kRadius; x <= kRadius; ++x) {
      if (design.square_mirror || x * x + y * y <= 29)
        actuators_.push_back({design.serpentine && y % 2 == 0 ? -x : x, y});
    }
  }
  for (int y = -2 * kRadius; y <= 2 * kRadius; ++y) {
    for (int x = -2 * kRadius; x <= 2 * kRadius; ++x) {
      if (x * x + y * y < 4 * kRadius * kRadius) samples_.push_back({x, y});
    }
  }
  influences_ = Dense(samples_.size(), actuators_.size());
  for (size_t row = 0; row < samples_.size(); ++row) {
    for (size_t at = 0; at < actuators_.size(); ++at) {
      const double pitches =
          std::hypot(samples_[row].x / 2.0 - actuators_[at].x, samples_[row].y / 2.0 - actuators_[at].y);
      influences_[row][at] = std::pow(design.coupling, pitches * pitches);
    }
  }
  make_basis();
  mode_shapes_ = influences_ * basis_;
  control_ = damped_inverse(mode_shapes_, design.ridge);
  response_ = control_ * mode_shapes_;
  make_waves();
  write_settings();
  integral_.resize(modes());
  residual_squares_.resize(modes());
  sent_.assign(static_cast<size_t>(design.delay_frames) + 1, integral_);
}

// Polynomials of rising degree, made orthonormal over the actuators.
void SyntheticTelescope::make_basis() {
  const size_t count = actuators_.size();
  Dense rows(design_.modes > 0 ? design_.modes : count, count);
  size_t made = 0;
  for (; design_.basis == BasisKind::zonal && made < count; ++made) rows[made][made] = 1;
  const auto along = [](int degree, int place) {
    return std::cos(degree * std::acos(place / (kRadius + 0.3)));
  };
  for (int degree = 0; made < rows.rows; ++degree) {
    for (int down = 0; down <= degree && made < rows.rows; ++down) {
      double* mode = rows[made];
      for (size_t at = 0; at < count; ++at)
        mode[at] = along(degree - down, actuators_[at].x) * along(down, actuators_[at].y);
      for (size_t earlier = 0; earlier < made; ++earlier) {
        const double overlap = dot(mode, rows[earlier], count);
        for (size_t at = 0; at < count; ++at) mode[at] -= overlap * rows[earlier][at];
      }
      const double norm = std::sqrt(dot(mode, mode, count));
      if (norm < 1e-4) continue;
      for (size_t at = 0; at < count; ++at) mode[at] /= norm;
      ++made;
    }
  }
  for (size_t mode = rows.rows - 1; design_.basis == BasisKind::skewed && mode > 3; --mode) {
    const double scale = std::pow(10, random_.real(-1, 1));
    for (size_t at = 0; at < count; ++at)
      rows[mode][at] = scale * (rows[mode][at] + 0.6 * rows[mode - 1][at]);
  }
  for (size_t mode = 0; mode < rows.rows; ++mode)
    mode_sizes_.push_back(std::sqrt(dot(rows[mode], rows[mode], count)));
  basis_ = transposed(rows);
}

// Plane waves whose frequencies are even in their logarithm, with the power of von Karman's spectrum.
void SyntheticTelescope::make_waves() {
  constexpr double kLowest = 0.01, kHighest = 8;  // in cycles a metre
  const double step = std::log(kHighest / kLowest) / kWaves;
  for (int at = 0; at < kWaves; ++at) {
    const double frequency = kLowest * std::exp(step * at), direction = at * 2 * kPi / std::numbers::phi;
    const double density =
        0.0229 * std::pow(frequency * frequency + std::pow(design_.outer_scale_m, -2), -11.0 / 6);
    const double amplitude_um =
        std::sqrt(2 * density * 2 * kPi * frequency * frequency * step) * 0.5 / (2 * kPi);
    const double radians = 2 * kPi * frequency * kSampleM;
    Wave& wave = waves_.emplace_back(Wave{radians * std::cos(direction), random_.real(0, 2 * kPi)});
    for (int y = 0; y < kSamplesAcross; ++y) {
      wave.cosines.push_back(amplitude_um * std::cos(radians * std::sin(direction) * y));
      wave.sines.push_back(amplitude_um * std::sin(radians * std::sin(direction) * y));
    }
  }
}

void SyntheticTelescope::write_settings() {
  settings.add_entry("sensors", "wfs");
  settings.add_entry("mirrors", "dm");
  settings.set("rate_hz", kRateHz);
  settings.set("sensors.wfs.type", std::string("vector"));
  settings.set("sensors.wfs.frame.width", static_cast<double>(samples_.size()));
  settings.set("sensors.wfs.frame.height", 1.0);
  settings.set("mirrors.dm.actuators", static_cast<double>(actuators_.size()));
  settings.set("reconstructor.matrix", control_.array());
  settings.set("reconstructor.modes_to_commands", basis_.array());
  settings.set("telescope.diameter_m", 4 * kRadius * kSampleM);
  settings.set("telescope.command_unit_m", 1e-6);
  Dense map(2 * kRadius + 1, 2 * kRadius + 1);
  for (int number = 0; const Place& place : actuators_) map[place.y + kRadius][place.x + kRadius] = ++number;
  if (design_.has_map) settings.set("mirrors.dm.map", map.array());
}

void SyntheticTelescope::silence(size_t actuator) {
  for (size_t row = 0; row < influences_.rows; ++row) influences_[row][actuator] = 0;
  mode_shapes_ = influences_ * basis_;
  response_ = control_ * mode_shapes_;
}

void SyntheticTelescope::extend_screen(size_t shifts) {
  while (screen_.size() < shifts + kSamplesAcross) {
    const auto x = static_cast<double>(screen_.size());
    double* column = screen_.emplace_back(kSamplesAcross).data();
    for (const Wave& wave : waves_) {
      const double cosine = std::cos(wave.x_radians * x + wave.phase),
                   sine = std::sin(wave.x_radians * x + wave.phase);
      const double *cosines = wave.cosines.data(), *sines = wave.sines.data();
      for (int y = 0; y < kSamplesAcross; ++y) column[y] += cosine * cosines[y] - sine * sines[y];
    }
  }
  while (modal_screen_.size() < shifts) {
    const auto wavefront = screen_at(modal_screen_.size());
    auto& modal = modal_screen_.emplace_back();
    for (size_t mode = 0; mode < modes(); ++mode)
      modal.push_back(dot(control_[mode], wavefront.data(), wavefront.size()));
  }
}

std::vector<double> SyntheticTelescope::screen_at(size_t shift) const {
  std::vector<double> wavefront;
  double piston = 0;
  for (const Place& place : samples_)
    piston += wavefront.emplace_back(screen_[shift + place.x + 2 * kRadius][place.y + 2 * kRadius]);
  for (double& value : wavefront) value -= piston / static_cast<double>(wavefront.size());
  return wavefront;
}

// What is on the modes besides the turbulence.
std::vector<double> SyntheticTelescope::disturbance_now() const {
  std::vector<double> modal = aberration;
  modal.resize(modes());
  for (const Vibration& line : vibrations)
    modal[line.mode] +=
        std::sqrt(2) * line.rms * std::sin(2 * kPi * line.hz * static_cast<double>(frame_) / kRateHz);
  return modal;
}

void SyntheticTelescope::add_wavefront_truth(size_t shift, const std::vector<double>& modal) {
  std::vector<double> residual = screen_at(shift), unfitted = residual;
  const double strength = std::pow(r0_m, -5.0 / 6);
  std::complex<double> field;
  for (size_t at = 0; at < residual.size(); ++at) {
    residual[at] = strength * residual[at] + dot(mode_shapes_[at], modal.data(), modes());
    unfitted[at] = strength * (unfitted[at] - dot(mode_shapes_[at], modal_screen_[shift].data(), modes()));
    field += std::polar(1.0, 2 * kPi * 1e-6 * residual[at] / kWavelengthM);
  }
  truth_.total_nm += 1e6 * variance_of(residual);
  truth_.fitting_nm += 1e6 * variance_of(unfitted);
  truth_.strehl += std::norm(field / static_cast<double>(residual.size()));
}

adapt::ModalBlock SyntheticTelescope::run_block() {
  const std::vector<float> empty(modes() * kFrames);
  adapt::ModalBlock block{modes(), kFrames, {{0, kFrames}},
                          empty,   empty,   has_probe ? empty : std::vector<float>()};
  const auto frames_per_shift = static_cast<size_t>(std::lround(kRateHz * kSampleM / design_.wind_m_s));
  extend_screen((frame_ + kFrames) / frames_per_shift + 4);
  const double strength = std::pow(r0_m, -5.0 / 6), late = std::fmod(design_.delay_frames, 1);
  const double optical_gain = design_.optical_gain;
  held.resize(modes());
  truth_ = {std::vector<double>(modes()), std::vector<double>(modes())};
  double wavefronts = 0;
  for (size_t at = 0; at < kFrames; ++at, ++frame_) {
    const size_t shift = frame_ / frames_per_shift + 1;
    const double t = static_cast<double>(frame_ % frames_per_shift) / static_cast<double>(frames_per_shift);
    const std::vector<double> disturbance = disturbance_now();
    std::vector<double> added = disturbance, command(modes());
    const double *newer = sent_[sent_.size() - 2].data(), *older = sent_.back().data();
    for (size_t mode = 0; mode < modes(); ++mode)
      added[mode] += (1 - late) * newer[mode] + late * older[mode];
    if (t == 0) add_wavefront_truth(shift, added), ++wavefronts;
    const double *a = modal_screen_[shift - 1].data(), *b = modal_screen_[shift].data();
    const double *c = modal_screen_[shift + 1].data(), *d = modal_screen_[shift + 2].data();
    for (size_t mode = 0; mode < modes(); ++mode) {
      // Catmull and Rom's spline carries the screen from one whole shift to the next.
      const double curve = 2 * a[mode] - 5 * b[mode] + 4 * c[mode] - d[mode] +
                           t * (3 * (b[mode] - c[mode]) + d[mode] - a[mode]);
      const double turbulence = strength * (b[mode] + t / 2 * (c[mode] - a[mode] + t * curve));
      const double residual = turbulence + dot(response_[mode], added.data(), modes());
      const double noise = std::sqrt(3) * noise_um / mode_sizes_[mode] * random_.real(-1, 1);
      const double error = residual + noise - held[mode];
      integral_[mode] = 0.995 * integral_[mode] - kGain * error;
      residual_squares_[mode] += 0.005 * (std::pow(residual - held[mode], 2) - residual_squares_[mode]);
      const double probe =
          has_probe ? std::sqrt(0.02 * residual_squares_[mode]) * (random_.chance(0.5) ? 1 : -1) : 0;
      command[mode] = integral_[mode] + probe;
      block.sensed[mode * kFrames + at] = static_cast<float>(optical_gain * (residual + noise));
      block.applied[mode * kFrames + at] = static_cast<float>(command[mode]);
      if (has_probe) block.probe[mode * kFrames + at] = static_cast<float>(probe);
      truth_.open[mode] += std::pow(turbulence + disturbance[mode], 2) / kFrames;
      truth_.closed[mode] += std::pow(residual - held[mode], 2) / kFrames;
    }
    sent_.push_front(command);
    sent_.pop_back();
  }
  truth_.total_nm = std::sqrt(truth_.total_nm / wavefronts);
  truth_.fitting_nm = std::sqrt(truth_.fitting_nm / wavefronts);
  truth_.strehl /= wavefronts;
  return block;
}

nlohmann::json SyntheticTelescope::observe(int blocks) {
  if (!watch_) {
    watch_.emplace(settings);
    run_block();  // lets the loop settle
  }
  // The loop's response to one frame of noise gives its noise gain.
  const auto lag = static_cast<size_t>(design_.delay_frames);
  const double late = std::fmod(design_.delay_frames, 1);
  std::vector<double> commands(lag + 1);
  double noise_gain = 0;
  for (size_t at = lag + 1; at < 500; ++at) {
    const double seen = (1 - late) * commands[at - lag] + late * commands[at - lag - 1];
    commands.push_back(0.995 * commands.back() - kGain * (seen + (at == lag + 1 ? 1 : 0)));
    noise_gain += seen * seen;
  }
  const std::vector<double> noise_gains(modes(), noise_gain);
  const std::vector plants(modes(), adapt::ModePlant{design_.delay_frames, design_.optical_gain});
  nlohmann::json report;
  for (int at = 0; at < blocks; ++at) {
    adapt::ModalBlock block = run_block();
    if (damage) damage(block);
    report = watch_->report({block, plants, noise_gains, held});
  }
  return report;
}

}  // namespace aortc::test
