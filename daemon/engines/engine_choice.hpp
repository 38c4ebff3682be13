// Chooses one of the engines in config/engines.hpp from the settings, the tuning and this machine, and builds
// it.
#pragma once

#include <memory>
#include <string>

#include "config/engines.hpp"
#include "config/settings.hpp"
#include "daemon/host/realtime.hpp"
#include "gpu/gpu.hpp"
#include "pipeline/cpu/cpu_engine.hpp"

namespace aortc {

struct TunedSettings;

struct EngineChoice {
  using Kind = EngineKind;

  // Throws std::runtime_error if a named engine cannot run here. That is not an InputError, because a
  // driver that is late at boot should get the service restarted. A tuning needs the shape, so the settings
  // are compiled for it unless `compiled` is given.
  explicit EngineChoice(const Settings& settings, const Parameters* compiled = nullptr);

  // Throws InputError if the named engine lacks what the settings ask for, on any machine.
  static void refuse_misfit(const Settings& settings);
  // Returns why `auto` would not choose the resident engine, or nothing if it would.
  static std::optional<std::string> against_resident(const Settings& settings);

  // Throws InputError for a partition that the GPU cannot have.
  static GpuPlace place_of(const Settings& settings);

  std::string name() const { return engine_name(kind); }
  const GpuPlace& place() const { return graph.place; }
  // Marks this as one of several loops in a process. Its engine then launches only once all are constructed.
  void share_process(uint32_t first_sm);
  // Returns settings that spell this choice out, so that a recording depends on neither `auto` nor a tuning.
  Settings pinned(Settings settings) const;
  // The number of threads that compute a frame, the loop thread included.
  size_t threads() const { return kind == Kind::cpu ? cpu_threads : 1; }
  std::unique_ptr<Engine> make(const Parameters& parameters, WorkerPool::Enter enter_worker) const;
  // Empty unless there is one sensor, and the engine can read its frames in place.
  OpenWindow window_opener(size_t sensors) const;

  Kind kind = Kind::cpu;
  bool is_named = false;  // by the settings or a tuning, and not chosen by `auto`
  std::string reason = "as configured";
  size_t cpu_threads;
  Realtime realtime;
  GraphOptions graph;
  ResidentOptions resident;

 private:
  explicit EngineChoice(const TunedSettings& tuned);
  void choose_kind(const Settings& settings);
  // Returns why that engine cannot run on this machine, or nothing if it can.
  std::optional<std::string> obstacle_to(Kind engine) const;
};

}  // namespace aortc
