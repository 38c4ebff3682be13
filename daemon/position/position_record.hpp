// What is kept of one sink's position from run to run, and its binary format. The mapped journal and the mark
// file in the state folder both use it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "pipeline/mirror/wire_format.hpp"

namespace aortc {

// How the run counts as having ended if the process stops now.
enum class Ending : uint32_t { unclean, fault, clean };

enum class Knowledge : uint32_t {
  assumed,  // nothing has ever been sent, so the mirror is taken to be parked
  known,
  unknown,
  queued  // only in older files, and read as unknown: the last moves may have waited in a driver's queue
};

using BootId = std::array<char, 36>;

// Two copies of the command follow it. They are written in turn, so that a kill cannot tear the one in force.
struct PositionHead {
  std::array<char, 4> magic{'A', 'O', 'P', '2'};
  uint32_t in_force = 0;  // 0 for neither, 1 or 2
  Ending ending = Ending::clean;
  Knowledge knowledge = Knowledge::assumed;
  int64_t run_began_ns = 0;  // UTC; it tells one run's files from another's
  BootId boot{};
  uint32_t dtype : 8 = 0;
  uint32_t unused : 24 = 0;  // older files have a process id here
  uint32_t width = 0, height = 0;
};
static_assert(sizeof(PositionHead) == 72);

struct PositionRecord {
  // Nothing if the bytes are damaged.
  static std::optional<PositionRecord> parse(std::string_view bytes);
  // Serialises the record with the command size that the head gives. With no command, both copies are zeros.
  std::vector<std::byte> bytes() const;

  bool has_format(const WireFormat& wire) const;
  void set_format(const WireFormat& wire);

  PositionHead head;
  std::vector<std::byte> command;  // as it was sent, so that an edited map or scale cannot move it; or empty
};

}  // namespace aortc
