#include "daemon/recorder/dumper.hpp"

#include <pthread.h>
#include <spdlog/fmt/fmt.h>

#include "base/error.hpp"
#include "daemon/recorder/dump_quota.hpp"

namespace aortc {

Dumper::Dumper(std::shared_ptr<Recorder> recorder, const Settings& settings, Publisher& publisher)
    : recorder_(std::move(recorder)), place_(settings), publisher_(publisher) {
  place_.warn_if_unusable();
  remove_dump_remains(place_);
}

Dumper::~Dumper() {
  if (busy()) thread_.detach();
}

void Dumper::tend() {
  if (busy()) {
    if (dump_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
    thread_.join();
    report();
  }
  const auto fault = recorder_->tape().take_fault();
  if (!fault && waiting_.empty()) return follow_hold();
  served_ = std::exchange(waiting_, {});
  cause_ = fault ? name_of(*fault) : "request";
  const std::string reason = fault ? fmt::format("fault: {}", cause_) : "dump";
  if (fault) onset_position_ = recorder_->tape().onset();
  auto onset = fault ? std::move(onset_) : std::future<TapeCopy>();
  stop_ = {};
  std::packaged_task<Dump()> task([recorder = recorder_, place = place_, reason, onset = std::move(onset),
                                   stop = stop_.get_token()]() mutable {
    pthread_setname_np(pthread_self(), "aortc-dump");
    return write_dump(*recorder, place, reason, onset.valid() ? onset.get() : TapeCopy(), stop);
  });
  dump_ = task.get_future().share();
  thread_ = std::thread(std::move(task));
}

void Dumper::give_way_to_fault() {
  if (busy() && recorder_->tape().has_fault()) stop_.request_stop();
}

// Copies the start of a long hold, since the tape may have overwritten it by the time of the fault. A short
// hold is not copied.
void Dumper::follow_hold() {
  const Tape& tape = recorder_->tape();
  const uint64_t position = tape.onset();
  if (position == onset_position_) return;
  if (onset_.valid() && onset_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
  onset_ = {};
  if (position == 0 || tape.end() - position < tape.capacity() / 4) return;
  onset_position_ = position;
  onset_ = std::async(std::launch::async,
                      [recorder = recorder_, place = place_] { return salvage_onset(*recorder, place); });
}

void Dumper::report() {
  try {
    const Dump& dump = dump_.get();
    publisher_.announce(
        dump.whole ? Severity::info : Severity::warning, "dump", cause_,
        fmt::format("wrote the last {} frames to {}{}", dump.frames, printable(dump.folder.string()),
                    dump.whole ? "" : ", and left out older ones to dump a later fault before the exit"));
  } catch (const std::exception& error) {
    publisher_.announce(Severity::warning, "dump_failed", cause_,
                        fmt::format("cannot write the flight recorder: {}", printable(error.what())));
  }
  for (const Callback& asker : std::exchange(served_, {})) asker(dump_);
}

}  // namespace aortc
