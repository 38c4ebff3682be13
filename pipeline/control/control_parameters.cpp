#include "pipeline/control/control_parameters.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>
#include <limits>

#include "config/settings.hpp"
#include "pipeline/control/algebra.hpp"
#include "pipeline/control/filter.hpp"
#include "pipeline/mirror/vector_passes.hpp"

namespace aortc {
namespace {

constexpr std::string_view kMatrixKey = "reconstructor.matrix";
constexpr std::string_view kBasisKey = "reconstructor.modes_to_commands";

Derived derive(std::vector<Array> inputs, const Derived& previous, const auto& compute) {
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
        type_(settings.text("controller.type")) {}

  ControlParameters compile() && {
    if (slopes_ == 0) settings_.fail(kMatrixKey, "found a matrix, expected a sensor with subapertures too");
    if (mirrors_.empty()) settings_.fail(kMatrixKey, "found a matrix, expected a mirror too");
    actuators_ = outputs_ = mirrors_.back().first + mirrors_.back().actuators;
    refuse_other_laws_keys();
    if (settings_.text("reconstructor.precision") == "float16") control_.precision = Precision::float16;
    if (settings_.has(kBasisKey)) read_basis();
    if (type_ == "state_space") {
      read_state_space();
    } else {
      control_.matrix = settings_.matrix(
          kMatrixKey, outputs_, slopes_,
          control_.modal() ? "(modes of reconstructor.modes_to_commands, slopes)" : "(actuators, slopes)");
    }
    if (settings_.has("controller.pseudo_open_loop")) read_pseudo_open_loop();
    read_gain_and_limit();
    control_.fixed_time = settings_.flag("controller.fixed_time");
    if (type_ == "integrator") add_integrator(settings_, control_);
    if (type_ == "iir") add_iir(settings_, control_);

    // What takes long comes after all that can be refused quickly.
    if (control_.states > 0) add_tracking();
    if (control_.states > 0 || control_.fed_back > 0) augment_matrix();
    if (control_.modal()) add_inverse_basis();
    return std::move(control_);
  }

 private:
  void refuse_other_laws_keys() const {
    constexpr std::pair<const char*, const char*> kOwners[] = {
        {"leak", "integrator"}, {"numerator", "iir"}, {"denominator", "iir"}, {"a", "state_space"},
        {"b", "state_space"},   {"c", "state_space"}, {"d", "state_space"}};
    for (const auto& [key, owner] : kOwners) {
      if (type_ != owner)
        settings_.refuse_if_given(fmt::format("controller.{}", key),
                                  fmt::format("controller.type: {}", owner));
    }
  }

  // The length of the other axis, of a matrix that should have one of length `known`.
  size_t other_axis(std::string_view key, size_t known, size_t most, std::string_view what) const {
    const Array array = settings_.array(key);
    const size_t length = array.values.size() % known == 0 ? array.values.size() / known : array.shape.back();
    if (length > most)
      settings_.fail(key, fmt::format("found {} {}, expected at most {}", length, what, most));
    return length;
  }

  void read_basis() {
    outputs_ = other_axis(kBasisKey, actuators_, kMaxModes, "modes");
    control_.modes_to_commands =
        settings_.matrix(kBasisKey, actuators_, outputs_, "(actuators of all mirrors, modes)");
  }

  void read_state_space() {
    const size_t inputs = other_axis(kMatrixKey, slopes_, kMaxModes, "inputs");
    control_.matrix = settings_.matrix(kMatrixKey, inputs, slopes_, "(inputs, slopes)");
    const size_t states = control_.states = settings_.array("controller.a").shape.back();
    if (states > kMaxStates)
      settings_.fail("controller.a", fmt::format("found {} states, expected at most {}", states, kMaxStates));
    const std::string outputs = control_.modal() ? "modes of reconstructor.modes_to_commands" : "actuators";
    law_.a = settings_.matrix("controller.a", states, states, "(states, states)");
    law_.b = settings_.matrix("controller.b", states, inputs,
                              "(states of controller.a, rows of reconstructor.matrix)");
    law_.c = settings_.matrix("controller.c", outputs_, states, "(" + outputs + ", states of controller.a)");
    if (settings_.has("controller.d"))
      law_.d = settings_.matrix("controller.d", outputs_, inputs,
                                "(" + outputs + ", rows of reconstructor.matrix)");
    // After ramp_s, under 1% is left.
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
    const auto each_output = [&](std::string_view key) {
      return settings_.vector(key, outputs_, control_.modal() ? "mode" : "actuator");
    };
    control_.gain = type_ == "integrator" || settings_.has("controller.gain") ? each_output("controller.gain")
                                                                              : std::vector(outputs_, 1.0F);
    control_.limit = settings_.has("controller.limit")
                         ? each_output("controller.limit")
                         : std::vector(outputs_, std::numeric_limits<float>::infinity());
  }

  void add_tracking() {
    const bool known_stable = previous_.known_stable && previous_.tracking.inputs.at(0) == law_.a;
    if (!known_stable && !settings_.flag("controller.allow_unstable")) {
      if (const double radius = spectral_bound(law_); radius > 1 + kPoleTolerance) {
        settings_.fail(
            "controller.a",
            fmt::format(
                "found an eigenvalue of size {:.6g}, expected at most 1 or controller.allow_unstable: true",
                radius));
      }
    }
    control_.known_stable = known_stable || !settings_.flag("controller.allow_unstable");
    control_.state_outputs = derive({law_.c}, previous_.state_outputs, [&] { return law_.c; });
    control_.tracking = derive({law_.a, law_.c}, previous_.tracking, [&] { return tracking_gain(law_); });
  }

  void augment_matrix() {
    control_.augmented =
        derive({control_.matrix, interaction_, law_.a, law_.b, law_.c, law_.d}, previous_.augmented, [&] {
          Array matrix = control_.matrix;
          if (control_.fed_back > 0) matrix = with_pseudo_open_loop(matrix, interaction_);
          if (control_.states > 0) matrix = with_states(matrix, law_);
          if (!all_finite(matrix.values))
            settings_.fail(kMatrixKey,
                           "found values beyond float32 in its product with the controller's matrices, "
                           "expected smaller ones");
          return matrix;
        });
    control_.matrix = control_.augmented.matrix;
  }

  void add_inverse_basis() {
    const Array& basis = control_.modes_to_commands;
    control_.commands_to_modes = derive({basis}, previous_.commands_to_modes, [&] {
      Array inverse = least_squares_inverse(basis);
      if (!all_finite(inverse.values))
        settings_.fail(kBasisKey, "found modes too small for float32 to invert, expected larger ones");
      return inverse;
    });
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
  const std::string type_;
  size_t actuators_ = 0, outputs_ = 0;
  StateSpace law_;
  Array interaction_;
  ControlParameters control_;
};

}  // namespace

ControlParameters compile_control(const Settings& settings, size_t slopes,
                                  const SharedList<MirrorParameters>& mirrors,
                                  const ControlParameters& previous) {
  return ControlCompiler(settings, slopes, mirrors, previous).compile();
}

}  // namespace aortc
