#pragma once

#include <memory>
#include <optional>
#include <string>

#include "config/settings.hpp"
#include "daemon/realtime.hpp"
#include "gpu/gpu.hpp"
#include "pipeline/cpu_engine.hpp"

namespace aortc {

// Which engine the settings come to on this machine.
struct EngineChoice {
  // Throws std::runtime_error if a named engine cannot run here. That is not an InputError, because a
  // driver that is late at boot should get the service restarted.
  explicit EngineChoice(const Settings& settings);

  std::string name() const { return graph ? "graph" : "cpu"; }
  std::unique_ptr<Engine> make(const Parameters& parameters, Team::Enter enter_worker) const;

  size_t threads;  // of the cpu engine
  Realtime realtime;
  std::optional<GraphOptions> graph;
  std::string reason;
};

}  // namespace aortc
