// The rules for `allow`, `insecure` and `curve`, which say who may connect: see docs/connecting.md.
#pragma once

#include "transport/socket/curve.hpp"

namespace aortc {

bool has_access_keys(const Settings& settings, const std::string& section);
// Refuses these keys in a section that binds no socket. `only_with` reads like "mirrors.dm.sink.bind: true".
void refuse_access_keys(const Settings& settings, const std::string& section, const std::string& only_with);
// Refuses a socket that is open to the network without `insecure: true`, and keys that would have no effect.
void check_access(const Settings& settings, const ServerLink& server);
// Refuses CURVE without a list of clients. Every socket but telemetry needs one, since its peers can move a
// mirror.
void require_curve_clients(const Settings& settings, const ServerLink& server);
// Who may connect, as `aortc check` appends it to the address: ", with CURVE". Empty for a local socket.
std::string access_text(const ServerLink& server);

}  // namespace aortc
