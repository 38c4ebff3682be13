#include "bench/recording_side.hpp"

namespace aortc::bench {
namespace {

constexpr auto kServeEvery = std::chrono::milliseconds(10);
constexpr int64_t kLargestRequestBytes = 1 << 20;

}  // namespace

RecordingSide::RecordingSide(zmq::context_t& context, const Settings& settings,
                             const std::filesystem::path& parent)
    : server_(context, Wiring(settings).control.value(), kLargestRequestBytes),
      folder_(parent),
      child_({"record", settings.text("control.zmq"), "--out", folder_.path() / "recording"},
             folder_.path() / "log") {}

void RecordingSide::attach(const Settings& settings, LoopDriver& driver) {
  driver_ = &driver;
  recorder_requests_.emplace(settings, driver);
  operations_.emplace(
      settings, [settings] { return settings; }, driver, *recorder_requests_);
  while (!recorder_requests_->has_readers() && child_.running()) serve(kServeEvery);
  if (!child_.running()) child_.check();
}

void RecordingSide::serve(std::chrono::milliseconds patience) {
  zmq_pollitem_t item{server_.socket().handle(), -1, ZMQ_POLLIN, 0};
  zmq_poll(&item, 1, patience.count());
  recorder_requests_->tend();
  server_.serve(*operations_, driver_->report());
}

Recorded RecordingSide::finish() {
  while (child_.running()) serve(kServeEvery);
  const Manifest manifest = Manifest::read(folder_.path() / "recording");
  // The recorder also exits with 1 after a gap, but here a gap is a result and not an error.
  if (manifest.ending != "daemon_stopped") child_.check();
  return {manifest.frames(), manifest.gaps.size()};
}

}  // namespace aortc::bench
