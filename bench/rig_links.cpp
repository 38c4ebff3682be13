#include "bench/rig_links.hpp"

#include <spdlog/fmt/fmt.h>

#include "transport/link_kinds.hpp"

namespace aortc::bench {
namespace {

constexpr const char* kMirrorLink = "dm.sink";

enum class LinkEnd { source, sink };
enum class LinkOwner { loop, peers };

// With the keys' defaults, a sink binds and publishes, and a source connects and subscribes.
LinkPtr link_end(LinkEnd end, const std::string& name, const Transport& transport, LinkOwner owner,
                 const std::filesystem::path& folder) {
  const bool is_sink = end == LinkEnd::sink;
  const std::string section = is_sink ? "mirrors.bench.sink" : "sensors.bench.source";
  Settings settings;
  settings.add_entry(is_sink ? "mirrors" : "sensors", "bench");
  const auto key_of = [&](std::string_view key) { return fmt::format("{}.{}", section, key); };
  settings.set(key_of(transport.address_key),
               fmt::format(fmt::runtime(transport.address), fmt::arg("folder", folder.string()),
                           fmt::arg("name", name)));
  for (const Transport::Flag& flag : transport.flags) {
    if (find_key(key_of(flag.key)) != nullptr)
      settings.set(key_of(flag.key), owner == LinkOwner::loop && flag.value);
  }
  return read_link({settings, section, folder});
}

}  // namespace

bool holds_newest_only(const Transport& transport) {
  return transport.has_peers() &&
         link_end(LinkEnd::sink, kMirrorLink, transport, LinkOwner::loop, "/")->holds_newest_only();
}

RigLinks::RigLinks(const Transport& transport, const std::vector<std::string>& sensors,
                   std::filesystem::path files_folder)
    : folder(std::move(files_folder)),
      stock_peers(transport.stock_peers),
      sends_packets(transport.sends_packets),
      loop_sink(link_end(LinkEnd::sink, kMirrorLink, transport, LinkOwner::loop, folder)),
      mirror_source(link_end(LinkEnd::source, kMirrorLink, transport, LinkOwner::peers, folder)) {
  if (sends_packets) return;
  for (const std::string& sensor : sensors) {
    const std::string name = sensor + ".source";
    loop_sources.push_back(link_end(LinkEnd::source, name, transport, LinkOwner::loop, folder));
    camera_sinks.push_back(link_end(LinkEnd::sink, name, transport, LinkOwner::peers, folder));
  }
}

}  // namespace aortc::bench
