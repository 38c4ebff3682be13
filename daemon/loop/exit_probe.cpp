#include "daemon/loop/exit_probe.hpp"

#include <algorithm>

#include "base/clock.hpp"

namespace aortc {
namespace {

// Even a fast loop's driver gets this long, since its host may be busy.
constexpr int64_t kShortestPatienceNs = 3 * kSecondNs;
// libzmq reads on only when half of its queue is free, which is under a third of the repeats.
constexpr int64_t kPausesInPatience = 3;
// libzmq redials within 200 ms.
constexpr int64_t kReturnWaitNs = kSecondNs;

}  // namespace

ExitProbe::ExitProbe(Sink& sink, Journal& journal, LoopReport& report, const LastCommand& last,
                     int64_t command_ns, int64_t now_ns) noexcept
    : sink_(sink),
      journal_(journal),
      report_(report),
      last_(last),
      repeats_left_(2 * sink.commands_in_peer_process()),
      began_ns_(now_ns),
      longest_reading_ns_(std::max(kShortestPatienceNs, static_cast<int64_t>(repeats_left_) * command_ns)),
      give_up_ns_(now_ns + longest_reading_ns_ / kPausesInPatience) {}

ExitProbe::Outcome ExitProbe::advance(int64_t now_ns) noexcept {
  const PeerChange change = sink_.poll_peer();
  // A second peer could return in the driver's place.
  if (change == PeerChange::turned_away && stage_ != Stage::returned) return Outcome::failed;
  switch (stage_) {
    case Stage::sending:
      if (change != PeerChange::none) return Outcome::failed;
      repeat(now_ns);
      break;
    case Stage::awaiting_hang_up:
      if (change == PeerChange::detached) note_hang_up(now_ns);
      break;
    case Stage::awaiting_return:
      if (change != PeerChange::attached) break;
      if (!sink_.peer_read_everything()) return Outcome::failed;
      stage_ = Stage::returned;
      [[fallthrough]];
    case Stage::returned:
      if (now_ns < emptied_ns_) return Outcome::running;
      journal_.record(Knowledge::known);
      return Outcome::emptied;
  }
  return now_ns < give_up_ns_ ? Outcome::running : Outcome::failed;
}

void ExitProbe::repeat(int64_t now_ns) noexcept {
  MessageHeader header = last_.header;
  header.frame = 0;
  header.time_ns = 0;
  header.flags = kFlagOwnClock;
  for (; repeats_left_ > 0; --repeats_left_) {
    header.sequence = report_.sequence.get() + 1;
    if (!sink_.send(header, last_.bytes)) return;
    report_.sequence.add();
    give_up_ns_ = std::min(now_ns + longest_reading_ns_ / kPausesInPatience, began_ns_ + longest_reading_ns_);
  }
  if (!sink_.drained()) return;
  sink_.finish_sending();
  stage_ = Stage::awaiting_hang_up;
  // TCP's buffers may hide all further progress.
  give_up_ns_ = began_ns_ + longest_reading_ns_;
}

void ExitProbe::note_hang_up(int64_t now_ns) noexcept {
  stage_ = Stage::awaiting_return;
  emptied_ns_ = now_ns + (now_ns - began_ns_);
  give_up_ns_ = emptied_ns_ + kReturnWaitNs;
}

}  // namespace aortc
