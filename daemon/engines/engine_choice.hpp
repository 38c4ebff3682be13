#pragma once

#include <memory>
#include <string>

#include "config/settings.hpp"
#include "daemon/host/realtime.hpp"
#include "gpu/gpu.hpp"
#include "pipeline/cpu/cpu_engine.hpp"

namespace aortc {

struct TunedSettings;

// Which engine the settings come to on this machine.
struct EngineChoice {
  enum class Kind { cpu, graph, resident };

  // Throws std::runtime_error if a named engine cannot run here. That is not an InputError, because a
  // driver that is late at boot should get the service restarted. A tuning needs the shape, so the settings
  // are compiled for it unless `compiled` is given.
  explicit EngineChoice(const Settings& settings, const Parameters* compiled = nullptr);

  // Throws InputError if the named engine lacks what the settings ask for, on any machine.
  static void refuse_misfit(const Settings& settings);
  // Why `auto` would not take the resident engine.
  static std::optional<std::string> against_resident(const Settings& settings);

  // Throws InputError for a partition that the GPU cannot have.
  static GpuPlace place_of(const Settings& settings);

  std::string name() const;
  const GpuPlace& place() const { return graph.place; }
  // For one of several loops in a process, which are all made before any starts.
  void share_process(uint32_t first_sm);
  // Settings that come to this same choice with nothing left to `auto` or to a tuning, for a recording.
  Settings pinned(Settings settings) const;
  // Of the loop, its own included.
  size_t threads() const { return kind == Kind::cpu ? cpu_threads : 1; }
  std::unique_ptr<Engine> make(const Parameters& parameters, WorkerPool::Enter enter_worker) const;
  // Empty unless the engine can read a sole sensor's frames where they lie.
  OpenWindow window_opener(size_t sensors) const;

  Kind kind = Kind::cpu;
  std::string reason = "as configured";
  size_t cpu_threads;
  Realtime realtime;
  GraphOptions graph;
  ResidentOptions resident;

 private:
  explicit EngineChoice(const TunedSettings& tuned);
  void choose_kind(const Settings& settings);
};

}  // namespace aortc
