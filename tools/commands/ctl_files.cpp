#include "tools/commands/ctl_files.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "formats/arrays/array_reader.hpp"
#include "pipeline/mirror/actuator_map.hpp"
#include "pipeline/parameters/load_configuration.hpp"

namespace aortc {
namespace {

Settings running_settings(const LiveLoopArguments& link) {
  const Reply reply = ask_daemon(link.client, {.json = {{"op", "save"}}}, link.timeout_s);
  throw_if_refused(reply);
  return saved_settings(reply);
}

}  // namespace

Values read_assigned_files(std::vector<std::string> assignments, const LiveLoopArguments& link) {
  std::erase_if(assignments, [](const std::string& assignment) { return assignment.starts_with("lease_s"); });
  const auto files = assigned_array_files(assignments, "set");
  const auto needs_shape = [](const auto& item) {
    try {
      return !is_one_small_array(item.second);
    } catch (const InputError& error) {
      throw InputError("set", item.first, error.what());
    }
  };
  if (std::ranges::none_of(files, needs_shape)) return {};

  Settings settings = running_settings(link);
  apply_assignments(settings, assignments, "set");
  read_pending_files(settings);
  Values arrays;
  for (const auto& [key, file] : files) {
    if (settings.has(key)) arrays[key] = settings.value(key);
  }
  return arrays;
}

Array read_stated_shape(const std::string& name, const LiveLoopArguments& link) {
  if (is_one_small_array(name)) return ArrayReader(name).read_all();
  const Settings settings = running_settings(link);
  std::vector<WantedShape> mirrors;
  for (const std::string& mirror : settings.names("mirrors"))
    mirrors.push_back(ActuatorMap(settings, "mirrors." + mirror).wanted_shape());
  const auto fits = [&](const ArrayShape& shape) {
    const bool may_fit_offload =
        settings.has("offloads") && squeezed(shape).size() <= 1 && value_count(shape) <= kMaxActuators;
    return may_fit_offload ||
           std::ranges::any_of(mirrors, [&](const WantedShape& one) { return one.fits(shape); });
  };
  return ArrayReader(name, {fits, "the shape of a mirror or an offload", kMaxActuators}).read_all();
}

}  // namespace aortc
