// Arbitrary bytes, cut into messages, through the production ZeroMQ source and the intake into an engine.
#include <fuzzer/FuzzedDataProvider.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

#include "daemon/loop/intake.hpp"
#include "pipeline/cpu/cpu_engine.hpp"
#include "transport/zmq/libzmq_transport.hpp"

namespace aortc {
namespace {

constexpr uint32_t kWidth = 3;
constexpr uint32_t kHeight = 4;

Settings make_settings(bool header) {
  Settings settings;
  settings.add_entry("sensors", "wfs");
  settings.set("sensors.wfs.source.zmq", std::string(header ? "inproc://headed" : "inproc://bare"));
  settings.set("sensors.wfs.source.pattern", std::string("pull"));
  settings.set("sensors.wfs.source.bind", true);
  settings.set("sensors.wfs.source.header", header);
  settings.set("sensors.wfs.frame.width", double{kWidth});
  settings.set("sensors.wfs.frame.height", double{kHeight});
  settings.set("sensors.wfs.frame.dtype", std::string("float32"));
  settings.set("sensors.wfs.subapertures", Array::from({2, 4}, {0, 0, 3, 2, 1, 1, 2, 3}));
  return settings;
}

struct Bench {
  explicit Bench(bool header)
      : settings(make_settings(header)), source(make_zmq_source(context, {settings, "sensors.wfs.source"})) {
    camera.set(zmq::sockopt::sndhwm, 0);
    camera.connect(settings.text("sensors.wfs.source.zmq"));
  }

  const Settings settings;
  const Parameters parameters = compile(settings);
  const std::unique_ptr<Engine> engine = make_cpu_engine(parameters, {});
  zmq::context_t context;
  const std::unique_ptr<Source> source;
  zmq::socket_t camera{context, zmq::socket_type::push};
  LoopReport report;
};

// Half are raw bytes. The rest start out well-formed, so that the fuzzer need not find 64 good bytes first.
std::string next_part(FuzzedDataProvider& input) {
  if (input.ConsumeBool()) return input.ConsumeRandomLengthString(256);
  MessageHeader header = whole_array_header(DataType::float32, kWidth, kHeight);
  header.first_row = input.ConsumeIntegralInRange(0U, kHeight);
  header.rows = input.ConsumeIntegralInRange(0U, kHeight);
  header.frame = input.ConsumeIntegral<uint8_t>();
  const size_t bytes = size_t{header.rows} * kWidth * sizeof(float);
  std::string part(reinterpret_cast<const char*>(&header), sizeof header);
  part += input.ConsumeBytesAsString(bytes);
  part.resize(sizeof header + bytes);
  if (input.ConsumeBool())
    part[input.ConsumeIntegralInRange<size_t>(0, sizeof header - 1)] = input.ConsumeIntegral<char>();
  return part;
}

uint64_t accounted(const LoopReport& report) {
  uint64_t frames = report.sensors[0].processed.get() + report.sensors[0].skipped.get();
  for (const Counter& rejected : report.sensors[0].rejected) frames += rejected.get();
  return frames;
}

void drain(Bench& bench, Intake& intake) {
  do {
    if (!intake.poll(bench.parameters.sensors[0].frame, bench.parameters.period_ns, bench.engine.get()))
      continue;
    bench.report.sensors[0].processed.add();
    if (!bench.engine->finish(0) || !bench.engine->collect(0)) std::abort();
    for (const float slope : bench.engine->buffers().slopes) {
      if (!(std::abs(slope) <= kHeight)) std::abort();
    }
  } while (!intake.idle());
  while (const auto event = bench.report.events.try_pop()) message_of(*event);
}

void fuzz(FuzzedDataProvider& input) {
  static auto* const headed = new Bench(true);
  static auto* const bare = new Bench(false);
  const bool with_header = input.ConsumeIntegral<uint8_t>() > 0;
  Bench& bench = with_header ? *headed : *bare;
  Intake intake(*bench.source, 0, bench.report,
                input.ConsumeBool() ? bench.parameters.sensors[0].frame.bytes() : 0);
  const uint64_t before = accounted(bench.report);

  uint64_t messages = 0;
  for (; input.remaining_bytes() > 0 && messages < 200; ++messages) {
    for (bool more = true; more;) {
      more = input.ConsumeIntegral<uint8_t>() > 200;
      bench.camera.send(zmq::buffer(next_part(input)),
                        more ? zmq::send_flags::sndmore : zmq::send_flags::none);
    }
    if (input.ConsumeBool()) drain(bench, intake);
  }
  drain(bench, intake);
  intake.abandon_before(std::numeric_limits<int64_t>::max());

  // A frame may be several messages, but no message is two frames, and none vanishes without a count.
  const uint64_t frames = accounted(bench.report) - before;
  if (frames > messages || (messages > 0 && frames == 0) || (!with_header && frames != messages))
    std::abort();
}

}  // namespace
}  // namespace aortc

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // The daemon's loop takes no signals, and libFuzzer's timer would interrupt libzmq's calls.
  sigset_t alarm;
  sigemptyset(&alarm);
  sigaddset(&alarm, SIGALRM);
  pthread_sigmask(SIG_BLOCK, &alarm, nullptr);
  FuzzedDataProvider input(data, size);
  aortc::fuzz(input);
  pthread_sigmask(SIG_UNBLOCK, &alarm, nullptr);
  return 0;
}
