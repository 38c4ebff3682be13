// Writes a copy of a Tape as a recording, from the newest part back to the oldest.
#pragma once

#include <deque>

#include "telemetry/recording/parameter_writer.hpp"
#include "telemetry/recording/tape.hpp"

namespace aortc {

// If the process dies midway, the manifest still lists whole parts that reach to the newest frame, and says
// that the recording is cut short.
class DumpWriter {
 public:
  static constexpr const char* kCutShort = "cut_short";
  using Generations = std::map<uint64_t, std::shared_ptr<const Generation>>;

  // The folder must be new or empty, and the manifest must have no segments yet. `generations` holds every
  // generation that the copy names, with null for a lost one. `stretches` is the total over all parts.
  DumpWriter(std::filesystem::path folder, Manifest manifest, Generations generations, size_t stretches);

  // Writes stretches that precede all those written so far. A gap is listed after them unless the cause is
  // empty. Once this has thrown, only finish() may follow.
  void prepend(const std::deque<TapeChunk>& part, const std::string& cause_of_gap);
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
