#include "daemon/tuning/tuned_settings.hpp"

#include <spdlog/spdlog.h>

#include "base/error.hpp"
#include "config/engines.hpp"
#include "daemon/host/realtime.hpp"
#include "daemon/tuning/tuning.hpp"
#include "gpu/gpu.hpp"

namespace aortc {
namespace {

using Misfit = std::optional<std::string>;

Misfit other_engine(const Tuning& tuning, const Settings& settings, EngineOf engine_of) {
  if (leaves_engine_open(settings)) return std::nullopt;
  const std::string engine = engine_of(settings);
  if (engine == tuning.engine()) return std::nullopt;
  return fmt::format("it is for the {} engine, and the configuration asks for {}", tuning.engine(), engine);
}

Misfit other_target(const Tuning& tuning, const Settings& settings, const Parameters& parameters) {
  const TuningTarget& there = tuning.made_for;
  const TuningTarget here = TuningTarget::here(settings, parameters);
  const auto other = [](const char* what, const std::string& made_for, const std::string& found) {
    return fmt::format("it was made for another {} ({}), and this is ({})", what, made_for, found);
  };
  if (there.shape != here.shape) return other("shape", there.shape, here.shape);
  if (there.cpu != here.cpu) return other("CPU", there.cpu, here.cpu);
  if (there.gpu != here.gpu && configured_engine(settings) != EngineKind::cpu)
    return other("GPU", there.gpu, here.gpu);
  // The best thread count depends on spinning, since a worker that must be woken pays off only on much more
  // work.
  if (there.spin != here.spin && engine_named(tuning.engine()) == EngineKind::cpu)
    return fmt::format("it was made with realtime.spin: {}", there.spin);
  return std::nullopt;
}

// A tuning is only an optimisation, so one that cannot run here must not keep the loop from starting.
Misfit cannot_run(const Settings& given, const Settings& tuned, EngineOf engine_of) {
  const auto threads = static_cast<size_t>(tuned.integer("cpu.threads"));
  if (const size_t cores = cores_for_loop(given); !given.has("cpu.threads") && threads > cores)
    return fmt::format("it needs {} cores, and the loop has {}", threads, cores);
  try {
    engine_of(tuned);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return std::nullopt;
}

}  // namespace

TunedSettings::TunedSettings(Settings given, const Parameters* compiled, EngineOf engine_of)
    : settings(std::move(given)) {
  if (!settings.has("tuning")) return;
  const std::string file = settings.text("tuning");
  const Tuning tuning = Tuning::read(file);
  Settings tuned = settings;
  for (const auto& [key, value] : tuning.knobs) {
    if (key == "engine" || !settings.has(key)) tuned.set(key, value, file);
  }

  Misfit misfit = other_engine(tuning, settings, engine_of);
  if (!misfit) {
    misfit = compiled != nullptr ? other_target(tuning, settings, *compiled)
                                 : other_target(tuning, settings, compile(settings));
  }
  if (!misfit) misfit = cannot_run(settings, tuned, engine_of);
  if (misfit) {
    spdlog::warn("{}", printable(fmt::format("tuning: {} is ignored: {}", file, *misfit)));
    return;
  }
  settings = std::move(tuned);
  applied = true;
}

bool leaves_engine_open(const Settings& settings) {
  return !configured_engine(settings) && settings.text("gpu.launch") == name_of(GraphOptions().launch);
}

size_t cores_for_loop(const Settings& settings) {
  const size_t named = settings.numbers("realtime.cores").size();
  return named > 0 ? named : allowed_cores().size();
}

}  // namespace aortc
