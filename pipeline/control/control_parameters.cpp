#include "pipeline/control/control_parameters.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/disk_array.hpp"
#include "config/choices.hpp"
#include "pipeline/control/adapted_law.hpp"
#include "pipeline/control/control_law.hpp"
#include "pipeline/control/plugin.hpp"
#include "pipeline/control/row_count.hpp"
#include "pipeline/mirror/basis.hpp"
#include "pipeline/mirror/vector_passes.hpp"

namespace aortc {
namespace {

constexpr std::string_view kMatrixKey = "reconstructor.matrix";
constexpr std::string_view kBasisKey = "reconstructor.modes_to_commands";

// Keeps the previous matrix if it was computed from the same inputs.
CachedMatrix cached(std::vector<Array> inputs, const CachedMatrix& previous, const auto& compute) {
  Array matrix = inputs == previous.inputs ? previous.matrix : compute();
  return {std::move(inputs), std::move(matrix)};
}

class ControlCompiler {
 public:
  ControlCompiler(const Settings& settings, size_t slopes, const SharedList<MirrorParameters>& mirrors,
                  const ControlParameters& previous)
      : settings_(settings),
        slopes_(slopes),
        mirrors_(mirrors),
        previous_(previous),
        law_(configured_control_law(settings)) {}

  void read_keys() {
    if (slopes_ == 0) settings_.fail(kMatrixKey, "found a matrix, expected a sensor with subapertures too");
    if (mirrors_.empty()) settings_.fail(kMatrixKey, "found a matrix, expected a mirror too");
    actuators_ = outputs_ = mirrors_.back().first + mirrors_.back().actuators;
    checked_choice(settings_, "controller.type");
    if (settings_.text("reconstructor.precision") == "float16") control_.precision = Precision::float16;
    if (settings_.has(kBasisKey)) read_basis();
    if (law_.has_states()) {
      read_states();
    } else {
      control_.matrix = settings_.matrix(
          kMatrixKey, outputs_, slopes_,
          control_.modal() ? "(modes of reconstructor.modes_to_commands, slopes)" : "(actuators, slopes)");
    }
    if (settings_.has("controller.pseudo_open_loop")) read_pseudo_open_loop();
    read_gain_and_limit();
    control_.fixed_time = settings_.flag("controller.fixed_time");
    if (law_.add_taps != nullptr) law_.add_taps(settings_, control_);
    add_adapted_law(settings_, law_, control_);
    if (!control_.modal()) settings_.refuse_if_given("adapt.ncpa", kBasisKey);
    if (settings_.has("adapt.ncpa")) settings_.vector("adapt.ncpa", actuators_, "actuator");
  }

  ControlParameters compile(const PluginLibrary* library) && {
    read_keys();
    if (law_.is_plugin && library != nullptr) configure(*library);
    // The slow matrix work comes last, so that a mistake in the other keys is refused at once.
    if (control_.states > 0) add_tracking();
    if (control_.states > 0 || control_.fed_back > 0) augment_matrix();
    if (control_.modal()) add_inverse_basis();
    if (law_.is_plugin) leave_outputs_to_plugin();
    return std::move(control_);
  }

 private:
  // What a basis is made from: the array as it was given, and the map if that is a cube.
  std::vector<Array> basis_sources(const Array& basis) const {
    std::vector sources{settings_.array(kBasisKey)};
    const std::string map = "mirrors." + mirrors_[0].name + ".map";
    if (!shapes_match(sources[0].shape, basis.shape) && settings_.has(map))
      sources.push_back(settings_.array(map));
    return sources;
  }

  // An unchanged basis is kept, so that a change of gain does not check, gather and upload it again.
  void read_basis() {
    const Array& before = previous_.basis();
    const std::span inputs(previous_.commands_to_modes.inputs);
    const bool is_unchanged = !inputs.empty() && before.shape[0] == actuators_ &&
                              std::ranges::equal(basis_sources(before), inputs.subspan(2));
    control_.modes_to_commands = is_unchanged ? before : configured_basis(settings_);
    outputs_ = control_.modes_to_commands.shape[1];
  }

  void read_states() {
    const size_t inputs = row_count(settings_, kMatrixKey, slopes_, kMaxModes, "inputs", "slopes");
    control_.matrix = settings_.matrix(kMatrixKey, inputs, slopes_, "(inputs, slopes)");
    system_ = law_.read_states(settings_, inputs, outputs_, control_.modal());
    control_.states = system_.a.shape[0];
    // The remainder fades so that under 1% of it is left after safety.ramp_s.
    const double ramp_frames =
        settings_.number("safety.ramp_s") * (settings_.has("rate_hz") ? settings_.number("rate_hz") : 0);
    control_.remainder_retention = ramp_frames > 0 ? static_cast<float>(std::exp(-5 / ramp_frames)) : 0;
  }

  void read_pseudo_open_loop() {
    interaction_ = settings_.matrix("controller.pseudo_open_loop.interaction", slopes_, actuators_,
                                    "(slopes, actuators)");
    control_.delay_frames = settings_.number("controller.pseudo_open_loop.delay_frames");
    control_.fed_back = actuators_;
  }

  void read_gain_and_limit() {
    const std::string_view item = control_.modal() ? "mode" : "actuator";
    control_.gain = law_.gains(settings_, outputs_, item);
    control_.limit = settings_.has("controller.limit")
                         ? settings_.vector("controller.limit", outputs_, item)
                         : std::vector(outputs_, std::numeric_limits<float>::infinity());
  }

  void configure(const PluginLibrary& library) {
    control_.plugin.configured =
        configure_plugin(settings_, library, {slopes_, outputs_, actuators_}, previous_.plugin.configured);
    control_.plugin.state_bytes = control_.plugin.configured->state_bytes();
  }

  void leave_outputs_to_plugin() {
    control_.plugin.is_used = true;
    control_.plugin.basis = std::exchange(control_.modes_to_commands, {});
    if (settings_.has("controller.limit")) control_.plugin.limit = control_.limit;
    std::ranges::fill(control_.gain, -1.0F);
    std::ranges::fill(control_.limit, std::numeric_limits<float>::infinity());
  }

  void add_tracking() {
    const bool known_stable = previous_.known_stable && previous_.tracking.inputs.at(0) == system_.a;
    if (!known_stable && !settings_.flag("controller.allow_unstable")) {
      if (const double radius = spectral_bound(system_); radius > 1 + kPoleTolerance) {
        settings_.fail(
            law_.poles_key,
            fmt::format(
                "found an eigenvalue of size {:.6g}, expected at most 1 or controller.allow_unstable: true",
                radius));
      }
    }
    control_.known_stable = known_stable || !settings_.flag("controller.allow_unstable");
    control_.state_outputs = cached({system_.c}, previous_.state_outputs, [&] { return system_.c; });
    control_.tracking =
        cached({system_.a, system_.c}, previous_.tracking, [&] { return tracking_gain(system_); });
  }

  void augment_matrix() {
    control_.augmented = cached(
        {control_.matrix, interaction_, system_.a, system_.b, system_.c, system_.d}, previous_.augmented,
        [&] {
          Array matrix = control_.matrix;
          if (control_.fed_back > 0) matrix = with_pseudo_open_loop(matrix, interaction_);
          if (control_.states > 0) matrix = with_states(matrix, system_);
          for_each_piece(matrix, [&](size_t, std::span<const float> piece) {
            if (all_finite(piece)) return;
            settings_.fail(kMatrixKey,
                           "found values beyond float32 in its product with the controller's matrices, "
                           "expected smaller ones");
          });
          return matrix;
        });
    control_.matrix = control_.augmented.matrix;
  }

  void add_inverse_basis() {
    const Array& basis = control_.modes_to_commands;
    std::vector<float> sizes;
    for (const MirrorParameters& mirror : mirrors_) sizes.push_back(static_cast<float>(mirror.actuators));
    const Array split = Array::from({mirrors_.size()}, std::move(sizes));
    std::vector inputs{basis, split};
    std::ranges::copy(basis_sources(basis), std::back_inserter(inputs));
    control_.commands_to_modes = cached(std::move(inputs), previous_.commands_to_modes, [&] {
      Array inverse = least_squares_inverse(basis);
      if (!all_finite(inverse.values))
        settings_.fail(kBasisKey, "found modes too small for float32 to invert, expected larger ones");
      return inverse;
    });
    if (control_.commands_to_modes.inputs == previous_.commands_to_modes.inputs) {
      control_.mirrors_moved = previous_.mirrors_moved;
      return;
    }
    control_.mirrors_moved.resize(outputs_);
    for (size_t mirror = 0; mirror < mirrors_.size(); ++mirror) {
      for (size_t actuator = mirrors_[mirror].first;
           actuator < mirrors_[mirror].first + mirrors_[mirror].actuators; ++actuator) {
        for (size_t mode = 0; mode < outputs_; ++mode) {
          if (basis.values[actuator * outputs_ + mode] != 0) control_.mirrors_moved[mode][mirror] = true;
        }
      }
    }
  }

  const Settings& settings_;
  const size_t slopes_;
  const SharedList<MirrorParameters>& mirrors_;
  const ControlParameters& previous_;
  const ControlLaw& law_;
  size_t actuators_ = 0, outputs_ = 0;
  StateSpace system_;
  Array interaction_;
  ControlParameters control_;
};

}  // namespace

ControlParameters compile_control(const Settings& settings, size_t slopes,
                                  const SharedList<MirrorParameters>& mirrors,
                                  const ControlParameters& previous, const PluginLibrary* library) {
  return ControlCompiler(settings, slopes, mirrors, previous).compile(library);
}

void check_control_keys(const Settings& settings, size_t slopes,
                        const SharedList<MirrorParameters>& mirrors) {
  ControlCompiler(settings, slopes, mirrors, {}).read_keys();
}

}  // namespace aortc
