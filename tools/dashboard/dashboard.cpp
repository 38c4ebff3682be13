// `aortc dashboard` serves a web page and Prometheus metrics for running daemons, from one thread.
#include <spdlog/fmt/fmt.h>

#include "base/error.hpp"
#include "cli/client_flags.hpp"
#include "cli/flag_checks.hpp"
#include "cli/stop_signals.hpp"
#include "daemon/host/realtime.hpp"
#include "tools/dashboard/site.hpp"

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
  bool controls = false;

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

void check_overrides(const Arguments& arguments) {
  KeyUse use = arguments.controls ? client_key_use({"telemetry", "control"}) : client_key_use({"telemetry"});
  use.used.insert(use.used.end(), {"name", "realtime.cores"});
  for (const std::string& config : arguments.configs) refuse_unused_keys(arguments.for_config(config), use);
}

void connect_to_loops(const Arguments& arguments, const std::vector<std::string>& labels, Loops& loops) {
  for (size_t at = 0; at < labels.size(); ++at) {
    const ClientArguments client = arguments.for_config(arguments.configs[at]);
    if (arguments.controls && client.is_endpoint())
      throw InputError("", "--control",
                       "found an endpoint as CONFIG, expected a configuration that names both sockets");
    const Feed& feed = loops.feeds.emplace_back(labels[at], client);
    if (arguments.controls) loops.order_links.emplace_back(feed, client);
  }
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
  Loops loops;
  connect_to_loops(arguments, labels, loops);
  WebServer::Site site{HostNames(arguments.hosts), std::bind_front(&Loops::get, &loops)};
  if (arguments.controls) site.control = {Token(), std::bind_front(&Loops::post, &loops)};
  WebServer server(arguments.listen, static_cast<uint16_t>(arguments.port), site);
  fmt::print("The dashboard is at {0}, and its metrics at {0}metrics\n", server.url());
  if (site.control) fmt::print("To unlock its controls, paste this token: {}\n", site.control->token.text());
  std::fflush(stdout);

  std::vector<zmq_pollitem_t> items{{nullptr, server.wake_fd(), ZMQ_POLLIN, 0}};
  for (Feed& feed : loops.feeds) {
    for (void* socket : feed.sockets()) items.push_back({socket, -1, ZMQ_POLLIN, 0});
  }
  for (OrderLink& link : loops.order_links) items.push_back({link.socket(), -1, ZMQ_POLLIN, 0});
  while (!stop.arrived()) {
    std::ranges::for_each(loops.feeds, &Feed::read);
    std::ranges::for_each(loops.order_links, &OrderLink::serve);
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
  command.option("--port PORT", arguments->port, "The TCP port; 0 for any that is free");
  command.option("--listen ADDRESS", arguments->listen,
                 "The IP address; with 0.0.0.0 anyone who reaches this machine can watch");
  command.option("--host NAME", arguments->hosts,
                 "A further host name that browsers or Prometheus reach it by");
  command.flag("--control", arguments->controls,
               "Add open, close, flatten and gain to the page, behind a token that is printed");
  command.action([arguments] { return dashboard::run(*arguments); });
}

}  // namespace aortc
