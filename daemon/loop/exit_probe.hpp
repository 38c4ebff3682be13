// Finds out at the exit whether a driver that sends no reports has emptied its queue. Moves that wait there
// could be lost with it, and repeats would delay the next daemon's commands or be mixed with them.
#pragma once

#include <span>

#include "daemon/position/journal.hpp"
#include "telemetry/loop_report.hpp"
#include "transport/common/source_and_sink.hpp"

namespace aortc {

// It sends twice as many repeats of the last command as the driver's process holds, and ends the connection.
// A driver that has read them all has applied the first half, and needs no longer than that for the rest. It
// must also attach again, which a SUB that has hung does not, however long its queue is. No command is sent
// on the new connection, which may be another's.
class ExitProbe {
 public:
  struct LastCommand {
    std::span<const std::byte> bytes;
    MessageHeader header;
  };
  enum class Outcome { running, emptied, failed };

  // A driver that is in good health takes a command within `command_ns`.
  ExitProbe(Sink& sink, Journal& journal, LoopReport& report, const LastCommand& last, int64_t command_ns,
            int64_t now_ns) noexcept;

  // It never waits. With `emptied`, the journal says that the position is known.
  Outcome advance(int64_t now_ns) noexcept;

 private:
  void repeat(int64_t now_ns) noexcept;
  void note_hang_up(int64_t now_ns) noexcept;

  Sink& sink_;
  Journal& journal_;
  LoopReport& report_;
  const LastCommand last_;
  size_t repeats_left_;
  const int64_t began_ns_, longest_reading_ns_;
  int64_t give_up_ns_;
  int64_t emptied_ns_ = INT64_MAX;
  enum class Stage { sending, awaiting_hang_up, awaiting_return, returned } stage_ = Stage::sending;
};

}  // namespace aortc
