#include "transport/wiring.hpp"

#include <spdlog/fmt/fmt.h>

#include <cstdlib>

#include "transport/socket/access.hpp"

namespace aortc {
namespace {

Link read_source(const Settings& settings, const std::string& key) {
  Link link = read_link(settings, key + ".source");
  if (!settings.flag(key + ".source.header") && !settings.has(key + ".frame.dtype")) {
    settings.fail(key + ".frame.dtype",
                  "missing, expected it wherever frames have no header to check it against");
  }
  return link;
}

std::optional<ServerLink> read_server(const Settings& settings, const std::string& section) {
  if (!settings.has(section + ".zmq") && !has_access_keys(settings, section)) return std::nullopt;
  ServerLink server{{settings, section, true}, CurveServer::from(settings, section)};
  check_access(settings, server);
  return server;
}

std::filesystem::path journal_folder_of(const Settings& settings) {
  // Both defaults are in memory: writing back a file on disk would stall the loop's stores to it.
  const char* from_systemd = std::getenv("RUNTIME_DIRECTORY");
  std::filesystem::path directory = from_systemd != nullptr ? from_systemd : "/dev/shm";
  if (settings.has("state_dir")) directory = settings.text("state_dir");
  if (std::error_code ignored; !std::filesystem::is_directory(directory, ignored)) {
    settings.fail("state_dir",
                  fmt::format("found no folder {}, expected one for the last command", directory.string()));
  }
  return directory;
}

}  // namespace

Wiring::Wiring(const Settings& settings)
    : control(read_server(settings, "control")), telemetry(read_server(settings, "telemetry")) {
  settings.number("rate_hz");  // only `process` can do without
  for (const auto& name : settings.names("sensors"))
    sources.push_back(read_source(settings, "sensors." + name));
  for (const auto& name : settings.names("mirrors"))
    sinks.push_back(read_link(settings, "mirrors." + name + ".sink"));
  for (const auto& name : settings.names("offloads")) {
    const std::string key = "offloads." + name + ".to";
    offload_sinks.push_back(settings.keys_below(key).empty() ? std::nullopt
                                                             : std::optional(read_link(settings, key)));
  }
  if (control) require_curve_clients(settings, *control);
  if (!sinks.empty()) journal_folder = journal_folder_of(settings);

  std::map<std::string, std::string> users;
  for (const Use& use : endpoints()) {
    if (const auto [user, fresh] = users.emplace(use.address, use.key); !fresh)
      settings.fail(use.key,
                    fmt::format("found the same endpoint as {}, expected one of its own", user->second));
  }
}

std::vector<Wiring::Use> Wiring::endpoints() const {
  std::vector<Use> uses;
  // Several loops may listen to one camera, or one to another's commands. Sockets that pull would take turns.
  for (const Link& source : sources) {
    const auto* socket = std::get_if<ZmqLink>(&source);
    uses.push_back({address_of(source), key_of(source), socket == nullptr || socket->pattern != "pull"});
  }
  for (const Link& sink : sinks) uses.push_back({address_of(sink), key_of(sink)});
  for (const auto& sink : offload_sinks) {
    if (sink) uses.push_back({address_of(*sink), key_of(*sink)});
  }
  for (const ServerLink& server : services()) uses.push_back({server.endpoint.address, server.endpoint.key});
  return uses;
}

std::vector<ServerLink> Wiring::bound_sources() const {
  std::vector<ServerLink> servers;
  for (const Link& source : sources) {
    const auto* socket = std::get_if<ZmqLink>(&source);
    if (socket != nullptr && socket->endpoint.bind && !socket->direct)
      servers.push_back({socket->endpoint, socket->curve});
  }
  return servers;
}

std::vector<ServerLink> Wiring::services() const {
  std::vector<ServerLink> servers;
  for (const auto& server : {control, telemetry}) {
    if (server) servers.push_back(*server);
  }
  return servers;
}

}  // namespace aortc
