#include "daemon/engine_choice.hpp"

#include <spdlog/fmt/fmt.h>

#include "daemon/drill.hpp"

namespace aortc {

EngineChoice::EngineChoice(const Settings& settings)
    : threads(static_cast<size_t>(settings.integer("cpu.threads"))),
      realtime(settings),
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

std::unique_ptr<Engine> EngineChoice::make(const Parameters& parameters, Team::Enter enter_worker) const {
  return with_drill(graph ? make_graph_engine(parameters, *graph)
                          : make_cpu_engine(parameters, {threads, realtime.spin, std::move(enter_worker)}));
}

}  // namespace aortc
