// `aortc run` runs the daemon.
#include "cli/command_line.hpp"
#include "daemon/ranks/job.hpp"
#include "daemon/service/service.hpp"

namespace aortc {

void declare_run(Command& command) {
  auto configs = std::make_shared<SeveralConfigs>();
  configs->declare(command);
  command.action([configs] {
    return run_as_rank(
        [&](ranks::Group* ranks) { return run_service(configs->loads(ranks != nullptr), ranks); });
  });
}

}  // namespace aortc
