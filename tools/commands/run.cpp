// `aortc run` runs the daemon.
#include "cli/command_line.hpp"
#include "daemon/service/service.hpp"

namespace aortc {

void declare_run(Command& command) {
  auto configs = std::make_shared<SeveralConfigs>();
  configs->declare(command);
  command.action([configs] { return run_service(configs->loads()); });
}

}  // namespace aortc
