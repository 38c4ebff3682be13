#include "cli/key_use.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace aortc {
namespace {

// The number of parts in the longest pattern that covers the key, or 0.
size_t longest_cover(const std::vector<std::string>& patterns, std::string_view key) {
  const auto parts = split(key, '.');
  const auto same = [](std::string_view wanted, std::string_view part) {
    return wanted == "*" || wanted == part;
  };
  size_t longest = 0;
  for (const std::string& pattern : patterns) {
    const auto wanted = split(pattern, '.');
    if (std::ranges::mismatch(wanted, parts, same).in1 == wanted.end())
      longest = std::max(longest, wanted.size());
  }
  return longest;
}

}  // namespace

bool KeyUse::acts_on(const AssignedKey& assigned) const {
  const size_t for_it = longest_cover(used, assigned.key), against_it = longest_cover(unused, assigned.key);
  return for_it >= against_it && for_it > 0 ? true
                                            : loads_whole_file && (assigned.dropped || against_it == 0);
}

KeyUse offline_key_use(const std::vector<std::string>& also_unused) {
  KeyUse use{.loads_whole_file = true,
             .used = {"mirrors.*.sink.image"},
             .unused = {"start", "state_dir", "control", "telemetry.zmq", "sensors.*.source",
                        "mirrors.*.sink", "offloads.*.to.*"},
             .advice = "one that bears on a loop without its cameras and mirrors; leave it out"};
  use.unused.insert(use.unused.end(), also_unused.begin(), also_unused.end());
  return use;
}

void refuse_unused_keys(const ConfigArguments& config, const KeyUse& use) {
  const auto require = [&](const char* flag, const AssignedKey& assigned) {
    if (!use.acts_on(assigned))
      throw InputError(flag, assigned.key,
                       "found a key that this command would ignore, expected " + use.advice);
  };
  if (!config.engine.empty()) require("--engine", {.key = "engine"});
  for (const std::string& assignment : config.assignments) {
    for (const AssignedKey& assigned : assigned_keys(assignment)) require("--set", assigned);
  }
}

void restrict_keys(Command& command, const ConfigArguments& config, KeyUse use) {
  command.before([&config, use = std::move(use)] { refuse_unused_keys(config, use); });
}

}  // namespace aortc
