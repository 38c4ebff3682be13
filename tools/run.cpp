#include "daemon/service.hpp"
#include "tools/command_line.hpp"

namespace aortc {

void declare_run(Command& command) {
  auto files = std::make_shared<std::vector<std::string>>();
  auto config = std::make_shared<ConfigArguments>();
  command.required("CONFIG", *files, "The configuration, a YAML file; or several, for a loop each");
  config->declare_overrides(command);
  command.action([files, config] {
    std::vector<LoadSettings> loads;
    for (const std::string& file : *files)
      loads.emplace_back([file, config] { return load_settings(file, config->overrides()); });
    return run_service(loads);
  });
}

}  // namespace aortc
