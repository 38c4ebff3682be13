#include "daemon/recorder/dumper.hpp"

#include <pthread.h>
#include <spdlog/fmt/fmt.h>

#include "config/error.hpp"

namespace aortc {

Dumper::Dumper(std::shared_ptr<Recorder> recorder, const Settings& settings, Publisher& publisher)
    : recorder_(std::move(recorder)), place_(settings), publisher_(publisher) {}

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
  if (!fault && waiting_.empty()) return;
  served_ = std::exchange(waiting_, {});
  cause_ = fault ? name_of(*fault) : "request";
  const std::string reason = fault ? fmt::format("fault: {}", cause_) : "dump";
  std::packaged_task<Dump()> task([recorder = recorder_, place = place_, reason] {
    pthread_setname_np(pthread_self(), "aortc-dump");
    return write_dump(*recorder, place, reason);
  });
  dump_ = task.get_future().share();
  thread_ = std::thread(std::move(task));
}

void Dumper::report() {
  try {
    const Dump& dump = dump_.get();
    publisher_.announce(
        Severity::info, "dump", cause_,
        fmt::format("wrote the last {} frames to {}", dump.frames, printable(dump.folder.string())));
  } catch (const std::exception& error) {
    publisher_.announce(Severity::warning, "dump_failed", cause_,
                        fmt::format("cannot write the flight recorder: {}", printable(error.what())));
  }
  for (const Asker& asker : std::exchange(served_, {})) asker(dump_);
}

}  // namespace aortc
