#include "daemon/control/recorder_requests.hpp"

#include <algorithm>

namespace aortc {
namespace {

constexpr uint64_t kTapeBytesPerReply = 4 << 20;
constexpr size_t kMostReadersAwaited = 64;
constexpr int64_t kReaderSilenceNs = kSecondNs;

// Replies carry only float32 arrays. Every record's size is a multiple of a float's, so no byte is lost.
Array as_array(std::vector<std::byte> bytes) {
  const auto owner = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
  const size_t count = owner->size() / sizeof(float);
  return {{count}, {reinterpret_cast<const float*>(owner->data()), count}, owner};
}

}  // namespace

RecorderRequests::RecorderRequests(const Settings& settings, LoopDriver& driver) : driver_(driver) {
  if (driver.recorder()) dumper_.emplace(driver.recorder(), settings, driver.publisher());
}

Recorder& RecorderRequests::recorder() const {
  if (!dumper_) {
    throw ControlError("wrong_state", "recorder.enabled: found false, expected true to dump or record",
                       "recorder.enabled");
  }
  return *driver_.recorder();
}

std::future<Outcome> RecorderRequests::dump() {
  recorder();
  const auto promise = std::make_shared<std::promise<Outcome>>();
  dumper_->ask([promise](const std::shared_future<Dump>& dump) {
    try {
      promise->set_value(success({{"dir", dump.get().folder.string()}, {"frames", dump.get().frames}}));
    } catch (const std::exception& error) {
      promise->set_value(failure(ControlError("failed", error.what())));
    }
  });
  return promise->get_future();
}

Outcome RecorderRequests::read(const TapeRequest& request) {
  Tape& tape = recorder().tape();
  const bool finished = driver_.finished();
  const uint64_t end = tape.end();
  std::vector<std::byte> records;
  std::optional<uint64_t> reached;
  if (request.from && *request.from <= end) {
    const uint64_t bytes = std::min(end - *request.from, kTapeBytesPerReply);
    records.reserve(bytes + bytes / 4);
    reached = tape.read(*request.from, *request.from + bytes, request.streams, records);
  }
  if (!reached) tape.request_snapshot();
  const bool overrun = request.from && !reached;
  if (overrun) driver_.publisher().announce_loss(Loss::slow_recording);
  const uint64_t next = reached.value_or(end);
  const bool ended = finished && next == end;
  if (ended) {
    last_read_ns_.erase(request.reader);
  } else if (last_read_ns_.contains(request.reader) || last_read_ns_.size() < kMostReadersAwaited) {
    last_read_ns_[request.reader] = steady_ns();
  }
  Outcome outcome = success({{"next", next}, {"end", end}, {"overrun", overrun}, {"ended", ended}});
  if (!records.empty()) outcome.reply.arrays.push_back(as_array(std::move(records)));
  return outcome;
}

Outcome RecorderRequests::read(const GenerationRequest& request) const {
  const uint64_t number = request.number.value_or(driver_.report().generation.get());
  const auto generation = recorder().find(number);
  if (!generation) return success(nullptr);
  const auto before = request.has_previous ? recorder().find(number - 1) : nullptr;
  // Without the previous generation every array would be sent again, and the reader would take it as changed.
  if (request.has_previous && !before) return success(nullptr);
  Outcome outcome = success({{"number", number},
                             {"engine", generation->engine},
                             {"arithmetic", generation->arithmetic},
                             {"program", recorder().blank_manifest().program},
                             {"tape_version", kTapeVersion},
                             {"pixels", recorder().blank_manifest().streams.pixels},
                             {"kept", nlohmann::json::array()}});
  Settings settings = generation->settings;
  for (const auto& [key, setting] : generation->settings.given()) {
    const auto* array = std::get_if<Array>(&setting.value);
    if (array == nullptr || !before || !shares_array(before->settings, key, *array)) continue;
    outcome.reply.json["result"]["kept"].push_back(key);
    settings.erase(key);
  }
  add_settings(settings, outcome);
  return outcome;
}

void RecorderRequests::tend() {
  if (!dumper_) return;
  dumper_->tend();
  if (!loop_ended_ns_ && driver_.finished()) loop_ended_ns_ = steady_ns();
  // On a slow disk, one dump must not use up all the time that the exit leaves.
  if (loop_ended_ns_ && steady_ns() - *loop_ended_ns_ > kDumpWaitNs / 2) dumper_->give_way_to_fault();
  recorder().forget_old(driver_.report().generation.get());
  std::erase_if(last_read_ns_,
                [](const auto& reader) { return steady_ns() - reader.second > kReaderSilenceNs; });
}

bool RecorderRequests::has_readers() const { return !last_read_ns_.empty(); }

}  // namespace aortc
