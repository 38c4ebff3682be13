// The one table of engines: their names, and what each can compute. It lies here because the table of keys
// lists them too. daemon/engines chooses among them and builds them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace aortc {

class Settings;

enum class EngineKind { cpu, graph, resident };

struct EngineSpec {
  EngineKind kind;
  std::string_view name;
  bool has_float16 = true;
};

// From the least preferred to the most.
inline constexpr EngineSpec kEngines[] = {
    {.kind = EngineKind::cpu, .name = "cpu"},
    {.kind = EngineKind::graph, .name = "graph", .has_float16 = false},
    {.kind = EngineKind::resident, .name = "resident"},
};

// The value of `engine` that leaves the choice to the daemon.
inline constexpr std::string_view kAutoEngine = "auto";

const EngineSpec& engine_spec(EngineKind kind);
std::string engine_name(EngineKind kind);

// Both return nothing for kAutoEngine.
std::optional<EngineKind> engine_named(std::string_view name);
std::optional<EngineKind> configured_engine(const Settings& settings);

}  // namespace aortc
