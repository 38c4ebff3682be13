#include "daemon/service.hpp"
#include "tools/command_line.hpp"

namespace aortc {

void declare_run(Command& command) {
  auto configs = std::make_shared<SeveralConfigs>();
  configs->declare(command);
  command.action([configs] { return run_service(configs->loads()); });
}

}  // namespace aortc
