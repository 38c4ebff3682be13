#include "daemon/position/position_store.hpp"

#include <spdlog/spdlog.h>

#include "config/error.hpp"

namespace aortc {
namespace {

// The name stands for the mirrors, so that a restart finds the file whatever else has changed.
std::filesystem::path journal_name_for(const Settings& settings, const std::vector<Link>& sinks) {
  std::string mirrors;
  for (const auto& sink : sinks) mirrors += address_of(sink) + ' ';
  for (const auto& name : settings.names("mirrors")) {
    mirrors += std::to_string(settings.integer("mirrors." + name + ".actuators")) + ' ';
  }
  uint64_t hash = 0xcbf29ce484222325;  // FNV-1a, since std::hash may differ between releases
  for (const char letter : mirrors) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;

  return fmt::format("aortc-{:016x}.command", hash);
}

// After a clean exit the mirror is where that left it, even if the offset has been edited since. A park
// shape in the configuration overrules that, since it says where the mirror is at the start.
void check_remains(Journal& journal, const Settings& settings, const Parameters& parameters) {
  auto remains = journal.read();
  if (!remains) return;
  for (const MirrorParameters& mirror : parameters.mirrors) {
    const auto command = mirror.part_of(remains->command);
    const auto breach = mirror.first_breach(command);
    if (remains->ending == Journal::Ending::clean &&
        (breach || settings.has("mirrors." + mirror.name + ".park"))) {
      if (!std::ranges::equal(command, mirror.park))
        spdlog::warn("mirror {} is taken to be at park, though the last run left it elsewhere", mirror.name);
      copy_values(mirror.park, command.data());
    } else if (breach) {
      throw InputError(journal.file().string(), "mirrors." + mirror.name + ".limits",
                       fmt::format("found that the last run left {}, expected limits that include it; widen "
                                   "them, or park the mirror and remove this file",
                                   breach->text()));
    }
  }
  journal.record(remains->command);
}

}  // namespace

PositionStore::PositionStore(const Settings& settings, const Wiring& wiring, const Parameters& parameters) {
  if (wiring.sinks.empty()) return;
  journal_.emplace(wiring.journal_folder / journal_name_for(settings, wiring.sinks), parameters.actuators());
  check_remains(*journal_, settings, parameters);
}

}  // namespace aortc
