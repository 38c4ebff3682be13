#include "calibration/common/restart_check.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "cli/output_rule.hpp"
#include "daemon/host/files_in_use.hpp"
#include "pipeline/parameters/parameters.hpp"

namespace aortc::calibration {

void RestartCheck::watch(const ClientArguments& client, const std::vector<std::filesystem::path>& files) {
  if (files.empty()) return;
  std::vector<NamedFile> configured;
  try {
    configured = configured_files(client);
  } catch (const InputError&) {
    return;
  }
  const auto is_replaced = [&](const NamedFile& named) {
    return std::ranges::any_of(files, [&](const auto& file) { return leads_to(named.name, file); });
  };
  const auto itself = std::ranges::find(configured, kConfigurationItself, &NamedFile::key);
  if (itself == configured.end() || std::ranges::none_of(configured, is_replaced)) return;
  configuration_ = itself->name;
  if (problem()) configuration_.clear();
}

std::optional<std::string> RestartCheck::problem() const {
  try {
    if (!configuration_.empty()) check_without_algebra(load_settings(configuration_, {}, Files::pending));
    return std::nullopt;
  } catch (const InputError& error) {
    return error.what();
  }
}

}  // namespace aortc::calibration
