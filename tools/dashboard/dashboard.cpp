// `aortc dashboard` serves a read-only web page and Prometheus metrics for running daemons, from one thread.
#include <spdlog/fmt/fmt.h>

#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/client_flags.hpp"
#include "cli/flag_checks.hpp"
#include "cli/stop_signals.hpp"
#include "daemon/host/realtime.hpp"
#include "tools/dashboard/assets.hpp"
#include "tools/dashboard/metrics.hpp"

namespace aortc {
namespace dashboard {
namespace {

constexpr size_t kMostFeeds = 32;

struct Arguments {
  std::vector<std::string> configs;
  ClientArguments client;
  std::string listen = "127.0.0.1";
  std::vector<std::string> hosts;
  int64_t port = 9640;

  ClientArguments for_config(const std::string& config) const {
    ClientArguments one = client;
    one.config.file = config;
    return one;
  }
};

// Returns nothing if the client was given an endpoint instead of a configuration.
std::optional<Settings> section_of(const ClientArguments& client, std::string_view section) {
  if (client.is_endpoint()) return std::nullopt;
  return load_section(client.config.file, client.config.overrides(), section);
}

// A loop's label must be unique, and known before its daemon is heard. It is the configured name, or the
// command-line argument where there is no name or two loops share it.
std::vector<std::string> labels_for(const Arguments& arguments) {
  std::vector<std::string> names;
  for (const std::string& config : arguments.configs) {
    if (std::ranges::count(arguments.configs, config) > 1)
      throw InputError("", "CONFIG", fmt::format("found {} twice, expected each once", excerpt(config)));
    const auto settings = section_of(arguments.for_config(config), "name");
    names.push_back(settings ? settings->text("name") : printable(config));
  }
  std::vector<std::string> labels = names;
  for (size_t at = 0; at < names.size(); ++at) {
    if (std::ranges::count(names, names[at]) > 1) labels[at] = printable(arguments.configs[at]);
  }
  return labels;
}

std::vector<int> loop_cores(const Arguments& arguments) {
  std::vector<int> cores;
  for (const std::string& config : arguments.configs) {
    const auto settings = section_of(arguments.for_config(config), "realtime");
    for (const double core : settings.value_or(Settings()).numbers("realtime.cores"))
      cores.push_back(static_cast<int>(core));
  }
  return cores;
}

Document json_document(const Json& json) {
  return {"application/json", json.dump(-1, ' ', false, Json::error_handler_t::replace)};
}

// Beside the assets and /metrics, the page asks for /loops/NUMBER/WHAT, which may change in any version.
std::optional<Document> document_at(std::list<Feed>& feeds, const std::string& path) {
  if (path == "/metrics") return Document{"text/plain; version=0.0.4; charset=utf-8", metrics_of(feeds)};
  if (!path.starts_with("/loops/"))
    return path.starts_with('/') ? asset_named(path == "/" ? "index.html" : path.substr(1)) : std::nullopt;
  const auto words = split(path, '/');
  size_t number = feeds.size();
  std::from_chars(words[2].data(), words[2].data() + words[2].size(), number);
  if (words.size() != 4 || number >= feeds.size()) return std::nullopt;
  Feed& feed = *std::next(feeds.begin(), static_cast<ptrdiff_t>(number));
  if (words[3] == "overview") {
    feed.note_viewer();
    Json all = Json::array();
    for (const Feed& one : feeds) all.push_back(one.overview());
    return json_document(all);
  }
  if (words[3] == "detail") return json_document(feed.detail());
  if (words[3] == "sky") return json_document(feed.sky().detail());
  if (words[3] == "layout") return Document{"application/json", feed.layout()};
  return Document{"application/octet-stream", feed.array(std::string(words[3]))};
}

void check_overrides(const Arguments& arguments) {
  KeyUse use = client_key_use({"telemetry"});
  use.used.insert(use.used.end(), {"name", "realtime.cores"});
  for (const std::string& config : arguments.configs) refuse_unused_keys(arguments.for_config(config), use);
}

int run(const Arguments& arguments) {
  check_overrides(arguments);
  check_count("--port", arguments.port, 0, UINT16_MAX);
  if (arguments.configs.size() > kMostFeeds)
    throw InputError(
        "", "CONFIG",
        fmt::format("found {} of them, expected at most {}", arguments.configs.size(), kMostFeeds));
  StopSignals stop;
  const auto labels = labels_for(arguments);
  const KeepOffCores keep_off(loop_cores(arguments));
  std::list<Feed> feeds;
  for (size_t at = 0; at < labels.size(); ++at)
    feeds.emplace_back(labels[at], arguments.for_config(arguments.configs[at]));
  WebServer server(arguments.listen, static_cast<uint16_t>(arguments.port),
                   {HostNames(arguments.hosts), std::bind_front(document_at, std::ref(feeds))});
  fmt::print("The dashboard is at {0}, and its metrics at {0}metrics\n", server.url());
  std::fflush(stdout);

  std::vector<zmq_pollitem_t> items{{nullptr, server.wake_fd(), ZMQ_POLLIN, 0}};
  for (Feed& feed : feeds) {
    for (void* socket : feed.sockets()) items.push_back({socket, -1, ZMQ_POLLIN, 0});
  }
  while (!stop.arrived()) {
    std::ranges::for_each(feeds, &Feed::read);
    const auto patience = std::min(server.serve(), std::chrono::milliseconds(100));
    zmq_poll(items.data(), static_cast<int>(items.size()), patience.count());
  }
  return 0;
}

}  // namespace
}  // namespace dashboard

void declare_dashboard(Command& command) {
  auto arguments = std::make_shared<dashboard::Arguments>();
  command.required("CONFIG", arguments->configs, "Each daemon's configuration, or its telemetry endpoint");
  declare_client_flags(command, arguments->client);
  command.option("--port", arguments->port, "The TCP port; 0 for any that is free");
  command.option("--listen", arguments->listen,
                 "The IP address; with 0.0.0.0 anyone who reaches this machine can watch");
  command.option("--host", arguments->hosts, "A further host name that browsers or Prometheus reach it by");
  command.action([arguments] { return dashboard::run(*arguments); });
}

}  // namespace aortc
