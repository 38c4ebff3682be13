// Times the whole cpu step at the xao shape against a bare OpenBLAS product of the same size, on one core.
#include <cblas.h>
#include <sched.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/clock.hpp"
#include "config/settings.hpp"
#include "daemon/loop/frame_cycle.hpp"
#include "pipeline/cpu/cpu_engine.hpp"
#include "tests/support/random.hpp"

namespace aortc {
namespace {

constexpr int kSide = 240;
constexpr int kGrid = 40;
constexpr int kSlopes = 2480;
constexpr int kActuators = 1377;
constexpr int kRounds = 2000;
constexpr int kRoundsPerTurn = 50;

// The boxes nearest to the middle, as a round pupil lights them.
Array round_pupil() {
  std::vector<int> cells(size_t{kGrid} * kGrid);
  std::iota(cells.begin(), cells.end(), 0);
  std::ranges::stable_sort(cells, {}, [](int cell) {
    return std::hypot(2 * (cell % kGrid) + 1 - kGrid, 2 * (cell / kGrid) + 1 - kGrid);
  });
  std::vector<float> valid(cells.size());
  for (const int cell : std::span(cells).first(kSlopes / 2)) valid[cell] = 1;
  return Array::from({kGrid, kGrid}, valid);
}

Parameters xao_parameters(test::Random& random, const std::string& precision) {
  Settings settings;
  settings.set("reconstructor.precision", precision);
  settings.add_entry("sensors", "wfs");
  settings.set("sensors.wfs.frame.width", double{kSide});
  settings.set("sensors.wfs.frame.height", double{kSide});
  settings.set("sensors.wfs.dark", 100.0);
  settings.set("sensors.wfs.centroid.threshold", 8.0);
  settings.set("sensors.wfs.subapertures.grid", double{kGrid});
  settings.set("sensors.wfs.subapertures.pitch", 6.0);
  settings.set("sensors.wfs.subapertures.size", 6.0);
  settings.set("sensors.wfs.subapertures.valid", round_pupil());
  settings.set("reconstructor.matrix",
               Array::from({kActuators, kSlopes}, random.floats(size_t{kActuators} * kSlopes, -0.01, 0.01)));
  settings.set("controller.gain", 0.4);
  settings.set("controller.leak", 0.01);
  settings.add_entry("mirrors", "dm");
  settings.set("mirrors.dm.actuators", double{kActuators});
  settings.set("mirrors.dm.limits.min", -1.0);
  settings.set("mirrors.dm.limits.max", 1.0);
  settings.set("mirrors.dm.limits.step", 0.1);
  return compile(settings);
}

class Timings {
 public:
  void time(const auto& work) {
    const int64_t start_ns = steady_ns();
    work();
    samples_ns_.push_back(steady_ns() - start_ns);
  }

  double median_us() {
    std::ranges::sort(samples_ns_);
    return static_cast<double>(samples_ns_[samples_ns_.size() / 2]) / 1000;
  }

 private:
  std::vector<int64_t> samples_ns_;
};

void stay_on_one_core() {
  openblas_set_num_threads(1);
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(sched_getcpu(), &cores);
  if (sched_setaffinity(0, sizeof cores, &cores) != 0) std::perror("running unpinned");
}

bool meets_target(const std::string& precision, double target_ratio) {
  test::Random random(1);
  const Parameters parameters = xao_parameters(random, precision);
  const auto engine = make_cpu_engine(parameters, {});
  const EngineBuffers& buffers = engine->buffers();
  Corrector corrector(parameters, parameters.mirrors[0].offset);
  std::vector<uint16_t> pixels(size_t{kSide} * kSide + kRounds);
  for (uint16_t& pixel : pixels) pixel = random.whole(90, 130);

  std::vector<float> product(kActuators);
  const auto sgemv = [&](CBLAS_ORDER order, int pitch) {
    cblas_sgemv(order, CblasNoTrans, kActuators, kSlopes, 1, parameters.control.matrix.values.data(), pitch,
                buffers.slopes.data(), 1, 0, product.data(), 1);
  };
  Timings step;
  Timings by_rows;
  Timings by_columns;
  bool sound = true;
  // The engine has its own copy of the matrix, so each takes long turns, with the cache to itself.
  for (int first = 0; first < kRounds; first += kRoundsPerTurn) {
    for (int round = first; round < first + kRoundsPerTurn; ++round) {
      std::memcpy(buffers.frames[0].data(), &pixels[round], buffers.frames[0].size());
      step.time([&] {
        corrector.prepare(buffers);
        engine->begin(0);
        engine->rows_ready(0, kSide);
        sound &= engine->finish(INT64_MAX) && all_finite(buffers.correction);
        corrector.move(parameters.all_mirrors(), 0, parameters.all_mirrors(), buffers.correction);
        corrector.conclude();
        sound &= engine->collect(INT64_MAX);
        EngineSideProducts sides(*engine, 0);
        sound &= corrector.update_law(0, buffers, sides);
      });
    }
    for (int round = 0; round < kRoundsPerTurn; ++round) by_rows.time([&] { sgemv(CblasRowMajor, kSlopes); });
    for (int round = 0; round < kRoundsPerTurn; ++round)
      by_columns.time([&] { sgemv(CblasColMajor, kActuators); });
  }

  const double ratio = step.median_us() / std::min(by_rows.median_us(), by_columns.median_us());
  fmt::print("medians of {} rounds, {} slopes x {} actuators\n", kRounds, parameters.slopes(), kActuators);
  fmt::print("{:7.1f} us  cpu step ({}, {})\n", step.median_us(), precision, engine->description());
  fmt::print("{:7.1f} us  OpenBLAS sgemv by rows ({})\n", by_rows.median_us(), openblas_get_corename());
  fmt::print("{:7.1f} us  OpenBLAS sgemv by columns\n", by_columns.median_us());
  fmt::print("ratio {:.2f}, target at most {}\n", ratio, target_ratio);
  if (!sound) fmt::print("a step gave no finite correction\n");
  return sound && ratio <= target_ratio;
}

}  // namespace
}  // namespace aortc

int main() {
  aortc::stay_on_one_core();
  const bool full = aortc::meets_target("float32", 1.15);
  const bool half = aortc::meets_target("float16", 1 / 1.6);
  return full && half ? EXIT_SUCCESS : EXIT_FAILURE;
}
