#include "transport/wiring.hpp"

#include <spdlog/fmt/fmt.h>

#include <cstdlib>
#include <map>

#include "transport/link_kinds.hpp"
#include "transport/socket/access.hpp"

namespace aortc {
namespace {

LinkPtr read_source(const Settings& settings, const std::string& sensor) {
  LinkPtr link = read_link({settings, sensor + ".source"});
  if (!link->frames_state_format() && !settings.has(sensor + ".frame.dtype")) {
    settings.fail(sensor + ".frame.dtype",
                  "missing, expected it wherever frames have no header to check it against");
  }
  return link;
}

LinkPtr read_mirror_sink(const Settings& settings, const std::string& mirror) {
  LinkPtr link = read_link({settings, mirror + ".sink"});
  if (settings.text(mirror + ".sink.reports") == "required" && !link->carries_reports()) {
    settings.fail(
        mirror + ".sink.reports",
        "found required, expected auto: only a ZeroMQ sink with pattern pub and a header can report");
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
  settings.number("rate_hz");  // throws if it is missing, which only `process` allows
  for (const auto& name : settings.names("sensors"))
    sources.push_back(read_source(settings, "sensors." + name));
  for (const auto& name : settings.names("mirrors"))
    sinks.push_back(read_mirror_sink(settings, "mirrors." + name));
  for (const auto& name : settings.names("offloads")) {
    const std::string key = "offloads." + name + ".to";
    offload_sinks.push_back(settings.keys_below(key).empty() ? nullptr : read_link({settings, key}));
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
  for (const LinkPtr& source : sources)
    uses.push_back({source->address(), source->key(), source->shareable()});
  for (const LinkPtr& sink : sinks) uses.push_back({sink->address(), sink->key()});
  for (const LinkPtr& sink : offload_sinks) {
    if (sink) uses.push_back({sink->address(), sink->key()});
  }
  for (const ServerLink& server : services()) uses.push_back({server.endpoint.address, server.endpoint.key});
  return uses;
}

std::vector<ServerLink> Wiring::bound_sources() const {
  std::vector<ServerLink> servers;
  for (const LinkPtr& source : sources) {
    if (auto server = source->source_server()) servers.push_back(std::move(*server));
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
