#include "config/engines.hpp"

#include <algorithm>

#include "config/settings.hpp"

namespace aortc {

const EngineSpec& engine_spec(EngineKind kind) {
  return *std::ranges::find(kEngines, kind, &EngineSpec::kind);
}

std::string engine_name(EngineKind kind) { return std::string(engine_spec(kind).name); }

std::optional<EngineKind> engine_named(std::string_view name) {
  const auto* found = std::ranges::find(kEngines, name, &EngineSpec::name);
  return found == std::end(kEngines) ? std::nullopt : std::optional(found->kind);
}

std::optional<EngineKind> configured_engine(const Settings& settings) {
  return engine_named(settings.text("engine"));
}

}  // namespace aortc
