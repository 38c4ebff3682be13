// Migrates the first format of the last command, which was one file for all of a loop's mirrors.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "base/descriptor.hpp"
#include "daemon/position/position_record.hpp"
#include "pipeline/parameters/parameters.hpp"
#include "transport/wiring.hpp"

namespace aortc {

// The file holds two uint32, the number of the copy in force and the Ending, and then two copies of the
// joined float32 command.
class JoinedRecord {
 public:
  // Throws InputError if a running daemon holds the file.
  JoinedRecord(const Wiring& wiring, const Parameters& parameters);

  // Nothing if there was no such file.
  std::optional<PositionRecord> of(const MirrorParameters& mirror) const;
  // That format kept no offload's position.
  std::optional<PositionRecord> of_offload() const;
  // Removes the old file. Call it once the new records are written.
  void remove();

 private:
  std::filesystem::path file_;
  Descriptor lock_;
  std::optional<Ending> ending_;
  std::vector<float> command_;  // empty if the file is damaged
};

}  // namespace aortc
