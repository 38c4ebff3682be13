#include "pipeline/control/adapted_law.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <bit>

#include "config/settings.hpp"
#include "pipeline/control/iir.hpp"

namespace aortc {
namespace {

// A predictor's own poles may lie anywhere. It is the closed loop's that adapt checks.
constexpr FilterKeys kAdaptedKeys{kAdaptedNumeratorKey, kAdaptedDenominatorKey, kMaxAdaptedOrder, false};

}  // namespace

std::vector<TransferFunction> adapted_functions(const Settings& settings, size_t modes) {
  if (!settings.has(kAdaptedNumeratorKey)) return {};
  return filter_functions(settings, kAdaptedKeys, std::vector(modes, 1.0F));
}

void add_adapted_law(const Settings& settings, const ControlLaw& law, ControlParameters& control) {
  if (!settings.has(kAdaptedSection)) return;
  const size_t modes = control.outputs();
  if (!control.modal() || law.add_taps == nullptr || modes > kMaxAdaptedModes) {
    settings.fail(kAdaptedSection,
                  fmt::format("expected it only over an integrator or a filter, with a basis "
                              "of at most {} modes",
                              kMaxAdaptedModes));
  }
  if (settings.has(kAdaptedNumeratorKey) || settings.has(kAdaptedDenominatorKey)) {
    std::ranges::fill(control.gain, 1.0F);
    set_filter_taps(settings, kAdaptedKeys, control);
  }
  control.filter.is_adapted = true;
  if (settings.has(kProbeKey)) control.filter.probe = settings.vector(kProbeKey, modes, "mode");
  if (settings.has(kBiasKey)) control.filter.bias = settings.vector(kBiasKey, modes, "mode");
}

void refuse_adapted_law(const Settings& settings) {
  if (settings.has(kAdaptedSection))
    settings.fail(kAdaptedSection, "found values, expected none: only aortc adapt sets these, under a lease");
}

void add_probe(uint64_t previous_frame, std::span<const float> sizes, std::span<float> modes) noexcept {
  constexpr size_t kSignsPerWord = 64;
  for (size_t first = 0; first < sizes.size(); first += kSignsPerWord) {
    // SplitMix64's output function. Recordings replay through it, so it must never change.
    uint64_t word = (previous_frame * kMaxAdaptedModes + first + 1) * 0x9e3779b97f4a7c15;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    word ^= word >> 31;
    // The sign goes in as a bit, because a branch on it would be mispredicted every other time.
    for (size_t at = first; at < std::min(sizes.size(), first + kSignsPerWord); ++at, word >>= 1)
      modes[at] +=
          std::bit_cast<float>(std::bit_cast<uint32_t>(sizes[at]) ^ static_cast<uint32_t>(word) << 31);
  }
}

}  // namespace aortc
