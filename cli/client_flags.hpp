// The flags by which a command is told how to reach a running daemon.
#pragma once

#include "cli/command_line.hpp"
#include "client/live_loop.hpp"

namespace aortc {

// Declares CONFIG, which may be an endpoint instead, and the flags of declare_client_flags().
void declare_client(Command& command, ClientArguments& client, bool config_optional = false);
// Declares --engine, --set and the flags for the CURVE keys.
void declare_client_flags(Command& command, ClientArguments& client);
// With `config_optional`, CONFIG may be left out, and `client.config.file` is then empty.
void declare_live_loop(Command& command, LiveLoopArguments& arguments, bool config_optional = false);

}  // namespace aortc
