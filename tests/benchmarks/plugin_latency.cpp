// What the example plug-in adds to a frame on the cpu engine. The product takes hundreds of times as long and
// its noise would hide that, so the two laws take turns and the slopes and the product are left out.
// Usage: plugin_latency LIBRARY [SHAPE]
#include <algorithm>
#include <cstdio>

#include "base/clock.hpp"
#include "bench/law.hpp"
#include "daemon/loop/frame_cycle.hpp"
#include "pipeline/cpu/cpu_engine.hpp"

namespace aortc {
namespace {

struct TimedFrame {
  void warm_cache() const {}
  const Step* decide() const { return &step; }
  void send() { sent_ns = steady_ns(); }
  void note_law_updated() const {}
  static bool send_offload(size_t /*offload*/, std::span<const float> /*values*/) { return false; }
  void inspect(bool /*finite*/) const {}

  Step step{.mirrors = 1, .closed = 1};
  int64_t sent_ns = 0;
};

Parameters compile_law(const char* law, const bench::Workload& workload, const char* library) {
  Settings settings = bench::settings_for(workload.shape);
  workload.add_to(settings);
  settings.set("controller.library", std::filesystem::absolute(library).string());
  bench::set_equivalent_law(*bench::law_case_named(law), workload.shape, settings);
  return compile_loading_plugin(settings);
}

void time_frames(FrameCycle& cycle, Engine& engine, const bench::Workload& workload,
                 std::vector<int64_t>& times_ns) {
  constexpr size_t kWarmUpFrames = 2, kFrames = 10;
  engine.stage(cycle.parameters());
  cycle.switch_to(&cycle.parameters(), &engine, 1);
  for (size_t frame = 0; frame < kWarmUpFrames + kFrames; ++frame) {
    for (size_t sensor = 0; sensor < workload.shape.sensors; ++sensor)
      copy_values(std::as_bytes(workload.pixels_of(sensor, frame)), cycle.input().buffer(sensor).data());
    TimedFrame timed;
    const int64_t began_ns = steady_ns();
    std::ignore = cycle.run_frame(INT64_MAX, timed);
    StageTimes stages = cycle.take_stage_times();
    if (frame >= kWarmUpFrames)
      times_ns.push_back(timed.sent_ns - began_ns - stages[Stage::slopes] - stages[Stage::product]);
  }
}

}  // namespace
}  // namespace aortc

int main(int argc, char** argv) {
  using namespace aortc;
  if (argc < 2) {
    std::fprintf(stderr, "usage: plugin_latency LIBRARY [SHAPE]\n");
    return 2;
  }
  const bench::Workload workload(bench::shape_named(argc > 2 ? argv[2] : "xao"), 1);
  const char* const names[] = {"integrator", "plugin"};
  const Parameters laws[] = {compile_law(names[0], workload, argv[1]),
                             compile_law(names[1], workload, argv[1])};
  const auto engine = make_cpu_engine(laws[0], {});
  const std::vector<float> flat(workload.shape.actuators);
  FrameCycle cycles[] = {{laws[0], engine.get(), flat}, {laws[1], engine.get(), flat}};
  std::vector<int64_t> times_ns[2];
  for (int turn = 0; turn < 600; ++turn) time_frames(cycles[turn % 2], *engine, workload, times_ns[turn % 2]);

  std::printf("From the product to the command, in us\n%-12s%8s%8s\n", "law", "p50", "p99");
  for (int law = 0; law < 2; ++law) {
    std::ranges::sort(times_ns[law]);
    const auto percentile_us = [&](size_t percent) {
      return static_cast<double>(times_ns[law][times_ns[law].size() * percent / 100]) / 1e3;
    };
    std::printf("%-12s%8.2f%8.2f\n", names[law], percentile_us(50), percentile_us(99));
  }
}
