// The flags by which a command is told how to reach a running daemon.
#pragma once

#include "cli/key_use.hpp"
#include "client/live_loop.hpp"

namespace aortc {

// What a client of these sockets, "control" or "telemetry", reads from CONFIG.
KeyUse client_key_use(const std::vector<std::string>& sockets);
// Throws InputError for a --set that is not in `use`, or for any if CONFIG is an endpoint or was left out.
void refuse_unused_keys(const ClientArguments& client, const KeyUse& use);

// Declares CONFIG, which may be an endpoint instead, and the flags of declare_client_flags(), for a client of
// one socket.
void declare_client(Command& command, ClientArguments& client, const std::string& socket);
// Declares --set and the flags for the CURVE keys.
void declare_client_flags(Command& command, ClientArguments& client);

void declare_live_loop(Command& command, LiveLoopArguments& arguments);

// How a command that can also work from files uses the daemon, given its other arguments.
enum class DaemonUse { none, control, control_and_telemetry };
// CONFIG may be left out, and `client.config.file` is then empty. `offline` is what the command reads from
// CONFIG when it does not use the daemon.
void declare_optional_live_loop(Command& command, LiveLoopArguments& arguments,
                                std::function<DaemonUse()> use, KeyUse offline = {});

}  // namespace aortc
