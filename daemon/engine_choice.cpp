#include "daemon/engine_choice.hpp"

#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <algorithm>

#include "daemon/drill.hpp"

namespace aortc {
namespace {

std::vector<int> read_cores(const Settings& settings) {
  const auto present = static_cast<double>(sysconf(_SC_NPROCESSORS_CONF));
  std::vector<int> cores;
  for (const double core : settings.numbers("realtime.cores")) {
    if (core >= present || std::ranges::count(cores, static_cast<int>(core)) > 0) {
      settings.fail("realtime.cores",
                    fmt::format("found core {}, expected different cores from 0 to {}", core, present - 1));
    }
    cores.push_back(static_cast<int>(core));
  }
  const auto threads = static_cast<size_t>(settings.integer("cpu.threads"));
  if (!cores.empty() && cores.size() < threads) {
    settings.fail("realtime.cores", fmt::format("found {} cores, expected one for each of the {} cpu.threads",
                                                cores.size(), threads));
  }
  return cores;
}

}  // namespace

EngineChoice::EngineChoice(const Settings& settings)
    : cpu{.threads = static_cast<size_t>(settings.integer("cpu.threads")),
          .cores = read_cores(settings),
          .spin = settings.flag("realtime.spin")},
      reason("as configured") {
  const std::string wanted = settings.text("engine");
  if (wanted == "cpu") return;
  if (settings.text("reconstructor.precision") == "float16") {
    if (wanted == "graph")
      settings.fail("reconstructor.precision",
                    "found float16, expected float32 with engine: graph, or engine: cpu");
    reason = "chosen by auto: the graph has no float16";
    return;
  }
  const GraphOptions options{.device = static_cast<int>(settings.integer("gpu.device")),
                             .launch = launch_named(settings.text("gpu.launch")).value()};
  const auto obstacle = graph_obstacle(options);
  if (obstacle && wanted == "graph") {
    throw std::runtime_error(
        fmt::format("{}: engine: found graph, which cannot run here: {}; expected cpu or auto",
                    settings.given().at("engine").origin, *obstacle));
  }
  if (!obstacle) graph = options;
  if (wanted == "auto") reason = "chosen by auto: " + obstacle.value_or("the GPU can run it");
}

std::unique_ptr<Engine> EngineChoice::make(const Parameters& parameters) const {
  return with_drill(graph ? make_graph_engine(parameters, *graph) : make_cpu_engine(parameters, cpu));
}

}  // namespace aortc
