#pragma once

#include <deque>

#include "telemetry/recording/parameter_writer.hpp"
#include "telemetry/recording/tape.hpp"

namespace aortc {

// Writes a copy of a Tape as a recording, from the newest part back. Whenever its process ends, the manifest
// lists whole parts that reach to the newest frame, and says that the recording is cut short.
class DumpWriter {
 public:
  static constexpr const char* kCutShort = "cut_short";
  using Generations = std::map<uint64_t, std::shared_ptr<const Generation>>;

  // The folder must be new or empty, and the manifest has no segments yet. `generations` has each one that
  // the copy names, as null if it is lost. `stretches` counts those of all the parts to come.
  DumpWriter(std::filesystem::path folder, Manifest manifest, Generations generations, size_t stretches);

  // Writes the stretches that came before all those so far, with no gap after them if the cause is empty.
  // Once it has thrown, only finish() may follow.
  void prepend(const std::deque<Stretch>& part, const std::string& cause_of_gap);
  void finish(const std::string& ending);

  const Manifest& manifest() const { return manifest_; }

 private:
  const std::filesystem::path folder_;
  const Generations generations_;
  Manifest manifest_;
  ParameterWriter parameters_;
  size_t stretches_left_;
};

}  // namespace aortc
