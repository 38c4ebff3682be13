// A tuning file: see docs/tuning.md.
#pragma once

#include <filesystem>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "daemon/tuning/target.hpp"

namespace aortc {

inline constexpr int kTuningFormat = 1;

// All that a tuning may set.
inline constexpr const char* kKnobKeys[] = {"engine",        "cpu.threads",    "gpu.launch",
                                            "gpu.residency", "gpu.block_rows", "gpu.sensor_blocks",
                                            "gpu.l2_percent"};

// Values for some of those, always with `engine`.
using Knobs = std::map<std::string, Value>;

nlohmann::json knobs_json(const Knobs& knobs);

struct Tuning {
  // Throws InputError.
  static Tuning read(const std::filesystem::path& file);
  // In place of any earlier one, whole or not at all.
  void write(const std::filesystem::path& file) const;
  nlohmann::json json() const;

  std::string engine() const { return std::get<std::string>(knobs.at("engine")); }

  TuningTarget made_for;
  Knobs knobs;
};

}  // namespace aortc
