#include "daemon/service.hpp"
#include "tools/command_line.hpp"

namespace aortc {

void declare_run(Command& command) {
  auto config = std::make_shared<ConfigArguments>();
  config->declare(command);
  command.action([config] { return run_service([config] { return config->load(); }); });
}

}  // namespace aortc
