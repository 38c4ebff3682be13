// The keys `controller.adapted.*`, through which `aortc adapt` lays its own filters, probe and bias over the
// operator's law: see docs/adapt.md.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "pipeline/control/control_law.hpp"

namespace aortc {

inline constexpr std::string_view kAdaptedSection = "controller.adapted";
inline constexpr char kAdaptedNumeratorKey[] = "controller.adapted.numerator";
inline constexpr char kAdaptedDenominatorKey[] = "controller.adapted.denominator";
inline constexpr char kProbeKey[] = "controller.adapted.probe";
inline constexpr char kBiasKey[] = "controller.adapted.bias";
// The operator's law, which adapted filters hide.
inline constexpr std::string_view kLawKeys[] = {"controller.type", "controller.gain", "controller.leak",
                                                "controller.numerator", "controller.denominator"};

// The adapted filters as polynomials, or nothing if the settings have none.
std::vector<TransferFunction> adapted_functions(const Settings& settings, size_t modes);

// `control` holds the operator's law, already compiled. Throws InputError.
void add_adapted_law(const Settings& settings, const ControlLaw& law, ControlParameters& control);

// Throws InputError if a configuration that is to run has these keys. Nothing would watch such a law.
void refuse_adapted_law(const Settings& settings);

// Adds plus or minus each size to its mode. The signs are white noise that depends only on the counter of the
// frame before, so that a client and a replay can work them out.
void add_probe(uint64_t previous_frame, std::span<const float> sizes, std::span<float> modes) noexcept;

}  // namespace aortc
