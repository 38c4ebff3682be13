// Whatever a driver reports, its link hands on only whole shapes, and never runs past its window.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>
#include <cstring>

#include "daemon/loop/mirror_link.hpp"
#include "pipeline/mirror/actuator_map.hpp"

namespace aortc {
namespace {

constexpr uint32_t kFuzzedRun = 7;
constexpr uint64_t kFuzzedWindow = 3;

void require_of_link(bool holds) {
  if (!holds) std::abort();
}

struct ScriptedSink final : Sink {
  bool send(const MessageHeader& /*header*/, std::span<const std::byte> /*values*/) noexcept override {
    return true;
  }
  PeerChange poll_peer() noexcept override { return std::exchange(next, PeerChange::none); }
  bool carries_reports() const noexcept override { return true; }
  std::span<const std::byte> report() const noexcept override { return std::as_bytes(std::span(message)); }

  PeerChange next = PeerChange::none;
  std::vector<uint8_t> message;
};

// Random bytes seldom get past the magic, so most messages are a sound report with a few bytes changed.
std::vector<uint8_t> fuzzed_report(FuzzedDataProvider& data, const WireFormat& wire, uint64_t sequence) {
  if (data.ConsumeIntegralInRange(0, 7) == 0)
    return data.ConsumeBytes<uint8_t>(data.ConsumeIntegral<uint8_t>());
  MessageHeader header = whole_array_header(wire.dtype, wire.width, wire.height);
  header.rows = data.ConsumeIntegralInRange(0, 1);
  header.run = data.PickValueInArray({0U, kFuzzedRun, kFuzzedRun, 9U});
  header.sequence = sequence - data.ConsumeIntegralInRange<uint64_t>(0, 4);
  header.time_ns = data.ConsumeIntegral<int64_t>();
  std::vector<uint8_t> message(sizeof header + header.rows * wire.bytes());
  std::memcpy(message.data(), &header, sizeof header);
  data.ConsumeData(message.data() + sizeof header, message.size() - sizeof header);
  for (int changes = data.ConsumeIntegralInRange(0, 2); changes > 0; --changes)
    message[data.ConsumeIntegralInRange<size_t>(0, message.size() - 1)] = data.ConsumeIntegral<uint8_t>();
  return message;
}

void fuzz_link(FuzzedDataProvider& data, LoopReport& report) {
  const WireFormat wire = data.ConsumeBool()
                              ? WireFormat{.width = 3}
                              : WireFormat{DataType::int16, 2, 2, 100, -5, {3, ActuatorMap::kNowhere, 0}};
  auto owned = std::make_unique<ScriptedSink>();
  ScriptedSink& sink = *owned;
  MirrorLink link(std::move(owned), wire, {}, {data.ConsumeBool(), kFuzzedWindow}, kMillisecondNs, nullptr,
                  report);
  std::array<float, 3> position{};
  uint64_t sent_since_report = 0;
  for (int64_t now_ns = 1; data.remaining_bytes() > 0;
       now_ns += data.ConsumeIntegral<uint8_t>() * kMillisecondNs) {
    if (!link.connected() || data.ConsumeIntegralInRange(0, 15) == 0) {
      sink.next = link.connected() ? PeerChange::detached : PeerChange::attached;
      sent_since_report = 0;
    } else if (data.ConsumeBool()) {
      sink.next = PeerChange::reported;
      sink.message = fuzzed_report(data, wire, report.sequence.get());
      sent_since_report = 0;
    }
    const auto news = link.poll(now_ns);
    if ((news == MirrorLink::News::attached || news == MirrorLink::News::shape) && !link.shape().empty()) {
      require_of_link(link.shape().size() == wire.bytes());
      auto reported = position;
      wire.decode(link.shape(), reported);
      if (std::ranges::all_of(reported, [&](float value) { return wire.can_encode(value); })) {
        link.place(position = reported);
      } else {
        link.refuse_shape(now_ns);
      }
    }
    if (link.takes_commands()) {
      report.sequence.add();
      require_of_link(link.send({.time_ns = now_ns, .sequence = report.sequence.get()}, position));
      link.note_sent(now_ns);
      require_of_link(link.known() && (!link.reporting() || ++sent_since_report <= kFuzzedWindow));
    }
    while (const auto event = report.events.try_pop()) require_of_link(!message_of(*event).empty());
    while (const auto applied_ns = report.applied_ns.try_pop()) require_of_link(*applied_ns >= 0);
  }
}

}  // namespace
}  // namespace aortc

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  static aortc::LoopReport report{.run = aortc::kFuzzedRun};
  FuzzedDataProvider data(bytes, size);
  aortc::fuzz_link(data, report);
  return 0;
}
