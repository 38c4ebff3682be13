#include "transport/socket/access.hpp"

#include <spdlog/fmt/fmt.h>

namespace aortc {

bool has_access_keys(const Settings& settings, const std::string& section) {
  return settings.has(section + ".allow") || settings.has(section + ".curve") ||
         settings.flag(section + ".insecure");
}

void refuse_access_keys(const Settings& settings, const std::string& section, const std::string& only_with) {
  settings.refuse_if_given(section + ".allow", only_with);
  settings.refuse_if_given(section + ".curve", only_with);
  if (settings.flag(section + ".insecure")) settings.refuse_if_given(section + ".insecure", only_with);
}

void check_access(const Settings& settings, const ServerLink& server) {
  const Endpoint& endpoint = server.endpoint;
  const std::string& section = endpoint.section;
  if (!endpoint.is_tcp()) settings.refuse_if_given(section + ".allow", "a tcp:// endpoint");
  if (endpoint.is_local() || server.curve || endpoint.allow.restricts() ||
      settings.flag(section + ".insecure"))
    return;
  endpoint.fail(
      fmt::format("found {0}, which other machines can reach, expected {1}.curve (see aortc keygen), the "
                  "addresses that may connect in {1}.allow, or {1}.insecure: true",
                  endpoint.address, section));
}

void require_curve_clients(const Settings& settings, const ServerLink& server) {
  if (!server.curve || !server.curve->clients.empty()) return;
  settings.fail(server.endpoint.section + ".curve.clients",
                "found no client, expected the public key of each that may connect");
}

std::string access_text(const ServerLink& server) {
  const Endpoint& endpoint = server.endpoint;
  if (!server.curve && !endpoint.allow.restricts()) return endpoint.is_local() ? "" : ", open to anybody";
  return fmt::format("{}{}", server.curve ? ", with CURVE" : "",
                     endpoint.allow.restricts() ? ", only for the addresses allowed" : "");
}

}  // namespace aortc
