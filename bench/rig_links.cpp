#include "bench/rig_links.hpp"

#include "transport/link_kinds.hpp"

namespace aortc::bench {
namespace {

constexpr const char* kMirrorLink = "dm.sink";

enum class LinkEnd { source, sink };

// With the keys' defaults, a sink binds and publishes, and a source connects and subscribes.
LinkPtr link_end(LinkEnd end, const std::string& name, const Transport& transport, bool direct,
                 const std::filesystem::path& folder) {
  const bool is_sink = end == LinkEnd::sink;
  const std::string section = is_sink ? "mirrors.bench.sink" : "sensors.bench.source";
  Settings settings;
  settings.add_entry(is_sink ? "mirrors" : "sensors", "bench");
  if (transport.kind == Transport::Kind::shm) {
    settings.set(section + ".shm", name);
    if (is_sink) {
      settings.set(section + ".create", true);
      settings.set(section + ".wait_for_driver", false);
    }
  } else {
    settings.set(section + ".zmq", "ipc://" + (folder / name).string());
    settings.set(section + ".direct", direct);
  }
  return read_link({settings, section, folder});
}

}  // namespace

RigLinks::RigLinks(const Transport& transport, const std::vector<std::string>& sensors,
                   std::filesystem::path files_folder)
    : folder(std::move(files_folder)),
      loop_sink(link_end(LinkEnd::sink, kMirrorLink, transport, transport.direct_loop, folder)),
      mirror_source(link_end(LinkEnd::source, kMirrorLink, transport, transport.direct_peers, folder)) {
  for (const std::string& sensor : sensors) {
    const std::string name = sensor + ".source";
    loop_sources.push_back(link_end(LinkEnd::source, name, transport, transport.direct_loop, folder));
    camera_sinks.push_back(link_end(LinkEnd::sink, name, transport, transport.direct_peers, folder));
  }
}

}  // namespace aortc::bench
