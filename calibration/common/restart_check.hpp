// Tells whether a loop's YAML file would still start it once --apply has replaced some of its array files.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "client/connection.hpp"

namespace aortc::calibration {

class RestartCheck {
 public:
  // Call this before the files are replaced. It watches the configuration only if that names one of them and
  // is sound, since a fault that it has already says nothing about a result.
  void watch(const ClientArguments& client, const std::vector<std::filesystem::path>& files);

  // Why the watched configuration would now be refused, if it would.
  std::optional<std::string> problem() const;

 private:
  std::string configuration_;
};

}  // namespace aortc::calibration
