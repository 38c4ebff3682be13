// Which configuration a command was given, and what it overrides there. cli/ declares the flags.
#pragma once

#include <string>
#include <vector>

#include "config/yaml.hpp"

namespace aortc {

struct ConfigArguments {
  std::vector<std::string> overrides() const {
    auto all = assignments;
    if (!engine.empty()) all.push_back("engine=" + engine);
    return all;
  }
  Settings load(Files files) const { return load_settings(file, overrides(), files); }

  std::string file, engine;
  std::vector<std::string> assignments;
};

}  // namespace aortc
