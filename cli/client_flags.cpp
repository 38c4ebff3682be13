#include "cli/client_flags.hpp"

namespace aortc {

void declare_client(Command& command, ClientArguments& client, bool config_optional) {
  const std::string help = "The daemon's configuration, or the endpoint itself";
  config_optional ? command.option("CONFIG", client.config.file, help)
                  : command.required("CONFIG", client.config.file, help);
  declare_client_flags(command, client);
}

void declare_client_flags(Command& command, ClientArguments& client) {
  declare_overrides(command, client.config);
  command.option("--key", client.key_file, "This client's secret key file, for CURVE");
  command.option("--server-key", client.server_key, "The daemon's public key, or its file, for CURVE");
}

void declare_live_loop(Command& command, LiveLoopArguments& arguments, bool config_optional) {
  declare_client(command, arguments.client, config_optional);
  command.option("--telemetry", arguments.telemetry,
                 "The telemetry endpoint; default: the one that the daemon names");
  command.option("--timeout", arguments.timeout_s, "Seconds to wait for a reply, or for the next frame");
}

}  // namespace aortc
