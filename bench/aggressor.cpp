#include "bench/aggressor.hpp"

#include <spdlog/fmt/fmt.h>

#include <cstring>
#include <fstream>

#include "base/error.hpp"
#include "bench/dry_loop.hpp"
#include "bench/subscribers.hpp"
#include "bench/threaded_aggressor.hpp"
#include "cli/child_process.hpp"
#include "cli/stop_signals.hpp"

namespace aortc::bench {
namespace {

using Made = std::unique_ptr<Aggressor>;

Made load_cores(const std::vector<int>& cores) {
  std::vector<ThreadedAggressor::Round> rounds;
  rounds.reserve(cores.size());
  for (const int core : cores) {
    rounds.emplace_back([core, placed = false](const std::stop_token&) mutable {
      if (!std::exchange(placed, true)) run_on({core});
      for (const int64_t until_ns = steady_ns() + kMillisecondNs; steady_ns() < until_ns;) {
        volatile double value = 2;
        for (int step = 0; step < 256; ++step) value = value * 0.999 + 0.5;
      }
    });
  }
  return std::make_unique<ThreadedAggressor>(std::move(rounds));
}

Made load_memory(const AggressorTarget& /*victim*/) {
  constexpr size_t kHalfBytes = size_t{32} << 20;
  std::vector<ThreadedAggressor::Round> rounds(std::max<size_t>(1, allowed_cores().size() / 2));
  for (ThreadedAggressor::Round& round : rounds) {
    round = [memory = std::make_shared<std::vector<std::byte>>(2 * kHalfBytes)](const std::stop_token&) {
      std::memcpy(memory->data(), memory->data() + kHalfBytes, kHalfBytes);
    };
  }
  return std::make_unique<ThreadedAggressor>(std::move(rounds));
}

uint32_t sms_beyond(const GpuPlace& place) {
  return static_cast<uint32_t>(gpu_info(place.device).value().multiprocessors) - place.sms;
}

// Loads the multiprocessors beyond the loop's partition, or the whole GPU if there are none.
template <GpuLoad::Kind kKind>
Made load_gpu(const AggressorTarget& victim) {
  const GpuPlace& loop = victim.engine.place();
  GpuPlace place{loop.device};
  if (loop.sms > 0 && sms_beyond(loop) > 0) place = {loop.device, loop.sms, sms_beyond(loop)};
  const std::shared_ptr<GpuLoad> load = make_gpu_load(kKind, place);
  return std::make_unique<ThreadedAggressor>(
      std::vector<ThreadedAggressor::Round>{[load](const std::stop_token& stop) { load->run_round(stop); }});
}

// Loads the GPU from a child process, which prints a line once it is at work and its round count at the end.
class GpuProcess final : public Aggressor {
 public:
  explicit GpuProcess(const AggressorTarget& victim)
      : child_({"bench", "--disturb-gpu", std::to_string(victim.engine.place().device)},
               folder_.path() / "log"),
        log_(folder_.path() / "log") {}

  void start() override {
    while (child_.running() && std::filesystem::is_empty(folder_.path() / "log"))
      std::this_thread::sleep_for(kLookEvery);
    std::string line;
    if (!std::getline(log_, line) || line != "started") {
      child_.stop();
      child_.check();
      throw std::runtime_error("the other process said " + excerpt(line));
    }
    folder_.remove();
  }

  uint64_t stop() override {
    child_.stop();
    child_.check();
    uint64_t rounds = 0;
    log_ >> rounds;
    return rounds;
  }

 private:
  const ScratchFolder folder_;
  ChildProcess child_;
  std::ifstream log_;
};

// Runs a copy of the loop on the next GPU partition and on other cores. The copy is slightly faster, so that
// its frames meet the measured loop's in every phase.
class SecondLoop final : public Aggressor {
 public:
  explicit SecondLoop(const AggressorTarget& victim)
      : loop_(faster(victim.settings), beside(victim.engine), victim.frames * 51 / 50,
              /*may_sleep=*/!victim.engine.realtime.spin) {}

  void start() override {
    loop_.launch();
    loop_.start();
  }

  uint64_t stop() override {
    uint64_t frames = 0;
    for (const InputTrace& trace : loop_.finish().inputs) {
      if (trace.other_slopes > 0) throw std::runtime_error("the second loop's slopes did not repeat");
      frames += trace.latencies_ns.size();
    }
    return frames;
  }

 private:
  static Settings faster(Settings settings) {
    settings.set("rate_hz", std::min(1.01 * settings.number("rate_hz"), find_key("rate_hz")->max));
    return settings;
  }

  static EngineChoice beside(EngineChoice engine) {
    engine.share_process(engine.place().sms);
    const auto free = allowed_cores();
    const auto count = static_cast<ptrdiff_t>(std::min(engine.realtime.cores.size(), free.size() - 1));
    engine.realtime.cores.assign(free.rbegin(), free.rbegin() + count);
    return engine;
  }

  DryLoop loop_;
};

template <class Kind>
Made make_one(const AggressorTarget& victim) {
  return std::make_unique<Kind>(victim);
}

constexpr AggressorKind kAggressorKinds[] = {
    {"cpu", "a busy thread on each core that the loop is not pinned to", false,
     [](const AggressorTarget&) { return load_cores(allowed_cores()); }},
    {"cpu-shared", "a busy thread on each core that is not isolated", false,
     [](const AggressorTarget& victim) { return load_cores(victim.cores); }},
    {"memory", "copies in host memory, on half of the other cores", false, load_memory},
    {"subscribers", "32 subscribers to every array of every frame, half of which never read", false,
     make_subscribers},
    {"pcie", "copies of 32 MB to the GPU and back", true, load_gpu<GpuLoad::Kind::copies>},
    {"long-kernels", "kernels of 2 ms in this process", true, load_gpu<GpuLoad::Kind::long_kernels>},
    {"short-kernels", "kernels of 5 us in this process", true, load_gpu<GpuLoad::Kind::short_kernels>},
    {"gpu-memory", "kernels in this process that copy the GPU's memory", true,
     load_gpu<GpuLoad::Kind::memory>},
    {"gpu-process", "kernels of 2 ms in another process", true, make_one<GpuProcess>},
    {"loop", "the same loop again in this process, on the next partition", false, make_one<SecondLoop>},
};

}  // namespace

std::optional<std::string> AggressorKind::obstacle(const EngineChoice& engine) const {
  const GpuPlace& place = engine.place();
  if (needs_gpu && !gpu_info(place.device)) return "there is no GPU";
  const bool second_gpu_loop = name == "loop" && engine.kind != EngineChoice::Kind::cpu;
  if (second_gpu_loop && (place.sms == 0 || place.sms > sms_beyond(place)))
    return "it needs gpu.sms, of at most half the GPU";
  return std::nullopt;
}

std::span<const AggressorKind> aggressor_kinds() { return kAggressorKinds; }

std::string aggressor_names() {
  std::vector<std::string_view> names;
  for (const AggressorKind& kind : kAggressorKinds) names.push_back(kind.name);
  return fmt::format("{}", fmt::join(names, ", "));
}

const AggressorKind& aggressor_named(std::string_view flag, std::string_view name) {
  const auto* kind = std::ranges::find(kAggressorKinds, name, &AggressorKind::name);
  if (kind != std::end(kAggressorKinds)) return *kind;
  throw InputError(flag, "", fmt::format("found {}, expected one of {}", excerpt(name), aggressor_names()));
}

int disturb_gpu(int device) {
  StopSignals signals;
  const auto load = make_gpu_load(GpuLoad::Kind::long_kernels, {device});
  fmt::print("started\n");
  std::fflush(stdout);
  uint64_t rounds = 0;
  for (; !signals.arrived(); ++rounds) load->run_round({});
  fmt::print("{}\n", rounds);
  return 0;
}

}  // namespace aortc::bench
