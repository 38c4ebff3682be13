// Reads and writes the tuning file that `aortc tune` produces: see docs/timing.md.
#pragma once

#include <filesystem>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "daemon/tuning/target.hpp"

namespace aortc {

inline constexpr int kTuningFormat = 1;

// A tuning may set only these keys.
inline constexpr const char* kKnobKeys[] = {"engine",        "cpu.threads",    "gpu.launch",
                                            "gpu.residency", "gpu.block_rows", "gpu.sensor_blocks",
                                            "gpu.l2_percent"};

// Values for some of kKnobKeys. `engine` is always among them.
using Knobs = std::map<std::string, Value>;

nlohmann::json knobs_json(const Knobs& knobs);

struct Tuning {
  // Throws InputError.
  static Tuning read(const std::filesystem::path& file);
  // Replaces the file atomically.
  void write(const std::filesystem::path& file) const;
  nlohmann::json json() const;

  std::string engine() const { return std::get<std::string>(knobs.at("engine")); }

  TuningTarget made_for;
  Knobs knobs;
};

}  // namespace aortc
