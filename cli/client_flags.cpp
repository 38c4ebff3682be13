#include "cli/client_flags.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/error.hpp"

namespace aortc {
namespace {

constexpr const char* kConfigHelp = "The daemon's configuration, its loop's name, or its endpoint";
constexpr const char* kUseCtlSet = "change a running daemon with `aortc ctl CONFIG set KEY=VALUE`";

void declare_link_flags(Command& command, LiveLoopArguments& arguments) {
  declare_client_flags(command, arguments.client);
  command.option("--telemetry ENDPOINT", arguments.telemetry,
                 "The telemetry endpoint; default: the one that the daemon names");
  command.option("--timeout", arguments.timeout_s, "Seconds to wait for a reply, or for the next frame");
}

KeyUse live_key_use(const LiveLoopArguments& arguments) {
  KeyUse use = client_key_use({"control", "telemetry"});
  if (!arguments.telemetry.empty()) std::erase(use.used, "telemetry.zmq");
  return use;
}

}  // namespace

KeyUse client_key_use(const std::vector<std::string>& sockets) {
  KeyUse use{.unused = {"*.curve.clients"},
             .advice = fmt::format("only the endpoint or key file of {}; {}", fmt::join(sockets, " or "),
                                   kUseCtlSet)};
  for (const std::string& socket : sockets)
    use.used.insert(use.used.end(), {socket + ".zmq", socket + ".curve"});
  return use;
}

void refuse_unused_keys(const ClientArguments& client, const KeyUse& use) {
  if (client.config.assignments.empty()) return;
  if (client.config.file.empty())
    throw InputError("--set", "", "found no CONFIG, expected the daemon's configuration");
  if (client.is_endpoint()) {
    throw InputError("--set", "",
                     fmt::format("found an endpoint as CONFIG, expected a file to override; {}", kUseCtlSet));
  }
  refuse_unused_keys(client.config, use);
}

void declare_client(Command& command, ClientArguments& client, const std::string& socket) {
  command.required("CONFIG", client.config.file, kConfigHelp);
  declare_client_flags(command, client);
  command.before([&client, socket] { refuse_unused_keys(client, client_key_use({socket})); });
}

void declare_client_flags(Command& command, ClientArguments& client) {
  command.option("--set", client.config.assignments,
                 "A value in place of one that this command reads from CONFIG; it changes no daemon");
  command.option("--key FILE", client.key_file, "This client's secret key file, for CURVE");
  command.option("--server-key FILE", client.server_key,
                 "The daemon's public key file, or the key itself, for CURVE");
}

void declare_live_loop(Command& command, LiveLoopArguments& arguments) {
  command.required("CONFIG", arguments.client.config.file, kConfigHelp);
  declare_link_flags(command, arguments);
  command.before([&arguments] { refuse_unused_keys(arguments.client, live_key_use(arguments)); });
}

void declare_optional_live_loop(Command& command, LiveLoopArguments& arguments,
                                std::function<DaemonUse()> use, KeyUse offline) {
  command.option("CONFIG", arguments.client.config.file, kConfigHelp);
  declare_link_flags(command, arguments);
  command.only_if(
      {"--key", "--server-key", "--timeout"}, [use] { return use() != DaemonUse::none; },
      "where a daemon is asked");
  command.only_if(
      {"--telemetry"}, [use] { return use() == DaemonUse::control_and_telemetry; },
      "where a daemon's frames are taken");
  command.before([&arguments, use = std::move(use), offline = std::move(offline)] {
    const KeyUse live = use() == DaemonUse::control ? client_key_use({"control"}) : live_key_use(arguments);
    refuse_unused_keys(arguments.client, use() == DaemonUse::none ? offline : live);
  });
}

}  // namespace aortc
