#include "daemon/loop/exit_probe.hpp"

#include <algorithm>

#include "base/clock.hpp"

namespace aortc {
namespace {

// libzmq redials within 200 ms.
constexpr int64_t kGreetingWaitNs = 400 * kMillisecondNs;
constexpr int64_t kProgressWaitNs = kSecondNs;
constexpr int64_t kLongestProbeNs = 4 * kSecondNs;

}  // namespace

ExitProbe::ExitProbe(Sink& sink, Journal& journal, LoopReport& report, const LastCommand& last,
                     int64_t now_ns) noexcept
    : sink_(sink),
      journal_(journal),
      report_(report),
      last_(last),
      driver_pid_(sink.peer_process()),
      give_up_ns_(now_ns + kLongestProbeNs),
      progress_due_ns_(now_ns + kProgressWaitNs) {
  // A driver that has hung is spared the repeats, if its process can be told from a successor's. One that
  // binds cannot be asked first, since it would mix the repeats with the moves of the old connection.
  if (last_.repeats < sink_.commands_in_peer_queue() && driver_pid_ != 0 && !sink_.peer_mixes_connections())
    ask_to_resubscribe(Stage::greeting, now_ns);
}

bool ExitProbe::advance(int64_t now_ns) noexcept {
  const PeerChange change = sink_.poll_peer();
  if (change == PeerChange::turned_away) return false;  // a second peer could answer in the driver's place
  if (stage_ == Stage::repeating) {
    if (change != PeerChange::none) return false;
    repeat(now_ns);
  } else if (change == PeerChange::attached) {
    if (sink_.peer_process() != driver_pid_) return false;
    if (stage_ == Stage::leaving) {
      journal_.record(Knowledge::known);
      return false;
    }
    stage_ = Stage::repeating;
    progress_due_ns_ = now_ns + kProgressWaitNs;
  }
  return now_ns < std::min(progress_due_ns_, give_up_ns_);
}

void ExitProbe::ask_to_resubscribe(Stage stage, int64_t now_ns) noexcept {
  sink_.finish_sending();
  stage_ = stage;
  progress_due_ns_ = now_ns + (stage == Stage::greeting ? kGreetingWaitNs : kProgressWaitNs);
}

void ExitProbe::repeat(int64_t now_ns) noexcept {
  if (last_.repeats >= sink_.commands_in_peer_queue()) {
    if (sink_.drained()) ask_to_resubscribe(Stage::leaving, now_ns);
    return;
  }
  report_.sequence.add();
  MessageHeader header = last_.header;
  header.sequence = report_.sequence.get();
  header.frame = 0;
  header.time_ns = 0;
  header.flags = kFlagOwnClock;
  if (!sink_.send(header, last_.bytes)) return;
  ++last_.repeats;
  progress_due_ns_ = now_ns + kProgressWaitNs;
}

}  // namespace aortc
