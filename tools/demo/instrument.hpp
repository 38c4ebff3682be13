// Writes the configuration and the calibration files of the demo's simulated instrument.
#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <vector>

#include "simulator/conditions.hpp"

namespace aortc::demo {

inline constexpr const char* kConfigFile = "config.yaml";
inline constexpr std::array kInstrumentFiles{kConfigFile,      "dark.fits",         "valid.fits",
                                             "reference.fits", "interaction.fits",  "control.fits",
                                             "basis.fits",     "modal-control.fits"};

// Throws InputError if a daemon has the control or telemetry socket of the configuration in this folder.
void require_no_daemon(const std::filesystem::path& folder);

// Writes into `draft` what is known before calibration, with sockets that suit its final place.
void write_instrument(const std::filesystem::path& draft, const std::filesystem::path& final_folder);

// Adds the reference slopes and the matrices, measured on the simulated mirror.
// `overrides` are as for load_settings. Prints a line about the result.
void calibrate(const std::filesystem::path& draft, std::vector<std::string> overrides,
               const sim::Conditions& conditions);

}  // namespace aortc::demo
