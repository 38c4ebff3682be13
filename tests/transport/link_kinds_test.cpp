// A transport needs only its own code, its keys and an entry in the list of kinds.
#include "config/yaml.hpp"
#include "daemon/driver/loop_driver.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/transport/queue_transport.hpp"
#include "transport/wiring.hpp"

namespace aortc {
namespace {

constexpr const char* kQueueLoopYaml = R"(
rate_hz: 1
engine: cpu
start: closed
state_dir: .
safety: {ramp_s: 0, frame_timeout_s: 3600}
recorder: {enabled: false}
sensors:
  - name: wfs
    type: vector
    source: {queue: camera}
    frame: {width: 2}
reconstructor: {matrix: [[1, 0], [0, 2]]}
controller: {gain: 0.5}
mirrors:
  - name: dm
    actuators: 2
    sink: {queue: mirror, capacity: 500}
    limits: {min: -100, max: 100}
)";

Settings queue_loop_settings(const std::vector<std::string>& overrides = {}) {
  return load_settings(write_file("loop.yaml", kQueueLoopYaml), overrides);
}

struct QueueLoop : InScratchDirectory, test::WithQueueTransport {
  // Skips the commands that the loop sends on its own clock, as when the mirror attaches.
  std::vector<float> command_for(uint64_t frame) {
    while (true) {
      const auto command = queues.at("mirror").pop(std::chrono::seconds(30));
      REQUIRE(command);
      if ((command->header.flags & kFlagOwnClock) == 0 && command->header.frame == frame)
        return command->values;
    }
  }
};

}  // namespace

TEST_CASE_METHOD(QueueLoop, "a transport that only the tests know carries frames through the loop") {
  const Settings settings = queue_loop_settings();
  const Wiring wiring(settings);
  zmq::context_t context;
  LoopPorts ports;
  ports.sources.push_back(wiring.sources.at(0)->open_source(context, /*spin=*/false, {}));
  ports.sinks.push_back(wiring.sinks.at(0)->open_sink(whole_array_header(DataType::float32, 2, 1)));
  const auto driver =
      std::make_unique<LoopDriver>(settings, std::make_shared<const Parameters>(compile(settings)),
                                   EngineChoice(settings), std::move(ports));

  MessageHeader header = whole_array_header(DataType::float32, 2, 1);
  for (header.frame = 1; header.frame <= 5; ++header.frame) {
    queues.at("camera").push({header, {1, -3}});
    const auto frames = static_cast<float>(header.frame);
    CHECK(command_for(header.frame) == std::vector{-0.5F * frames, 3 * frames});
  }
}

TEST_CASE_METHOD(QueueLoop, "a new transport's keys are read, saved and refused like the others") {
  const Settings settings = queue_loop_settings();
  CHECK(Wiring(settings).sinks.at(0)->describe() == "the queue mirror of 500");
  CHECK(changed_keys(settings, load_settings(save_settings(settings, "saved"))).empty());
  CHECK(find_key("offloads.tilt.to.queue") != nullptr);
  CHECK(is_sink_address("mirrors.dm.sink.queue"));
  CHECK(!is_sink_address("mirrors.dm.sink.capacity"));
  CHECK(!is_sink_address("sensors.wfs.source.queue"));

  const auto wiring_with = [](const std::vector<std::string>& overrides) {
    return Wiring(queue_loop_settings(overrides));
  };
  CHECK_REFUSED(wiring_with({"mirrors.dm.sink.shm=dm"}), "sink.queue: found shm too");
  CHECK_REFUSED(wiring_with({"mirrors.dm.sink.bind=true"}), "expected it only with mirrors.dm.sink.zmq");
  CHECK_REFUSED(wiring_with({"mirrors.dm.sink.queue=null", "mirrors.dm.sink.shm=dm"}),
                "sink.capacity: found it, expected it only with mirrors.dm.sink.queue");
  CHECK_REFUSED(wiring_with({"mirrors.dm.sink.reports=required"}), "sink.reports: found required");
  CHECK_REFUSED(wiring_with({"mirrors.dm.sink.queue=camera"}), "found the same endpoint");
}

TEST_CASE_METHOD(InScratchDirectory, "a transport's keys leave the schema with it") {
  { const test::WithQueueTransport transport; }
  CHECK_REFUSED(queue_loop_settings(), "source.queue: unknown key");
}

}  // namespace aortc
