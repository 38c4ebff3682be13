// What adapt needs to know of a loop's settings, and the translation between the daemon's laws and its own.
//
// Adapt's laws act on the residual, and have negative feedback at a positive optical gain. The daemon's may
// act on pseudo-open-loop products, and have the sign of its matrix.
#pragma once

#include "adapt/fit/tuner.hpp"
#include "client/live_loop.hpp"

namespace aortc::adapt {

// What adapt lays over the operator's law.
struct Overlay {
  bool changes_laws() const;

  std::vector<ModeLaw> laws;
  std::vector<ModePlant> plants;
  std::vector<float> probe_sizes;  // empty until a first block has given the size of the residual
  Series held_modes;
};

struct LoopModel {
  // Throws InputError if adapt cannot work on this loop.
  explicit LoopModel(const Settings& settings);

  // The laws that run under these settings, which may be adapted ones.
  std::vector<ModeLaw> running_laws(const Settings& settings) const;
  // An overlay that changes nothing.
  Overlay plain_overlay() const;
  // The keys of `controller.adapted` that make this overlay. Those that it does without are left out.
  // `held_products` are what the sensor should see of the held shape.
  Values values_of(const Overlay& overlay, const Eigen::ArrayXf& held_products) const;

  size_t modes = 0;
  double rate_hz = 0;
  size_t block_frames = 0;
  OperatorLaws operators;
  Eigen::ArrayXf signs;
  Series fed_back_lag;  // what pseudo-open loop takes off the products; a single 0 without it
  ModePlant guess;
};

struct NcpaModes {
  Series modes;
  double missed_share = 0;  // of the shape's rms, which the modes that are controlled cannot make
};
// Zeros if there is no `adapt.ncpa`.
NcpaModes ncpa_modes(const Settings& settings, const LoopModel& model);

}  // namespace aortc::adapt
