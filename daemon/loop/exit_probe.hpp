// Finds out at the exit whether a driver that sends no reports has applied the last move. Otherwise the move
// may still wait in its queue, and be lost with it.
#pragma once

#include <span>

#include "daemon/position/journal.hpp"
#include "telemetry/loop_report.hpp"
#include "transport/common/source_and_sink.hpp"

namespace aortc {

// It sends more repeats of the last command than the driver's queue holds, and then ends the connection. A
// driver that subscribes again has queued them all, so the move has left its queue.
class ExitProbe {
 public:
  struct LastCommand {
    std::span<const std::byte> bytes;
    MessageHeader header;
    uint64_t repeats = 0;  // that the driver has been sent so far
  };

  ExitProbe(Sink& sink, Journal& journal, LoopReport& report, const LastCommand& last,
            int64_t now_ns) noexcept;

  // Sends at most one repeat. Returns false once the probe is over; the journal then has any good result.
  bool advance(int64_t now_ns) noexcept;

 private:
  enum class Stage { greeting, repeating, leaving };

  void ask_to_resubscribe(Stage stage, int64_t now_ns) noexcept;
  void repeat(int64_t now_ns) noexcept;

  Sink& sink_;
  Journal& journal_;
  LoopReport& report_;
  LastCommand last_;
  const int32_t driver_pid_;
  const int64_t give_up_ns_;
  Stage stage_ = Stage::repeating;
  int64_t progress_due_ns_;
};

}  // namespace aortc
