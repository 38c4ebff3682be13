#include "config/link_keys.hpp"

#include <algorithm>
#include <set>
#include <string>

#include "config/keys.hpp"
#include "config/schema_rows.hpp"

namespace aortc {
namespace {

constexpr TextByRole kLinkSections{"sensors.*.source", "mirrors.*.sink", "offloads.*.to"};

constexpr TextByRole in_outputs(std::string_view text) { return {.sink = text, .offload = text}; }

constexpr LinkKey kBuiltInLinkKeys[] = {
    {"zmq", "zmq", Kind::endpoint, {"where frames come from", "where commands go", "where the offload goes"}},
    {"zmq",
     "bind",
     Kind::flag,
     in_every_role("whether to bind instead of connecting"),
     {"false", "true", "true"}},
    {"zmq",
     "pattern",
     Kind::choice,
     in_every_role("the socket type"),
     {"sub", "pub", "pub"},
     {"sub|pull", "pub|push", "pub|push"}},
    {"zmq",
     "header",
     Kind::flag,
     {"whether frames carry a header", "whether commands carry a header",
      "whether the values carry a header"},
     in_every_role("true")},
    {"zmq",
     "direct",
     Kind::flag,
     {"whether the loop thread itself reads the socket", "whether the loop thread itself writes the socket",
      "whether the loop thread itself writes the socket"},
     in_every_role("true")},
    {"zmq", "allow", Kind::texts, in_every_role("the addresses and networks that may connect")},
    {.transport = "zmq",
     .name = "insecure",
     .kind = Kind::flag,
     .help = in_every_role("whether anybody on the network may connect"),
     .fallback = in_every_role("false"),
     .false_is_absent = true},
    {"zmq", "curve.key", Kind::path, in_every_role("the daemon's secret key file")},
    {"zmq",
     "curve.clients",
     Kind::texts,
     {"the cameras' public keys, in Z85", "the drivers' public keys, in Z85",
      "the receivers' public keys, in Z85"}},

    {.name = "reports",
     .kind = Kind::choice,
     .help = {.sink = "whether nothing is sent before the driver reports its shape"},
     .fallback = {.sink = "auto"},
     .choices = {.sink = "auto|required"}},
    {.name = "commands_ahead",
     .kind = Kind::integer,
     .help = {.sink = "the most commands that are sent ahead of the driver's last report"},
     .fallback = {.sink = "8"},
     .min = 1,
     .max = kMaxCommandsAhead},

    {.transport = "shm",
     .name = "shm",
     .kind = Kind::name,
     .help = {"the ImageStreamIO stream that frames come from",
              "the ImageStreamIO stream that commands go to",
              "the ImageStreamIO stream that the offload goes to"},
     .of_file = true},
    {"shm", "create", Kind::flag, in_outputs("whether to make the stream if it is missing"),
     in_outputs("false")},
    {.transport = "shm",
     .name = "driver",
     .kind = Kind::name,
     .help = in_outputs("the name of the driver's program or script, unless it is built on libaortc"),
     .of_file = true},
    {"shm", "wait_for_driver", Kind::flag,
     in_outputs("whether each write waits until the stream has a driver that took the last"),
     in_outputs("true")},

    {"genicam",
     "genicam",
     Kind::text,
     {.source = "a GigE Vision camera's IPv4 address, or another camera's id"}},
    {.transport = "genicam",
     .name = "features.*",
     .kind = Kind::scalar,
     .help = {.source = "the value of one of the camera's features, under its GenICam name"},
     .change = Change::any_time},
};

std::vector<LinkKey>& link_key_table() {
  static std::vector<LinkKey> keys(std::begin(kBuiltInLinkKeys), std::end(kBuiltInLinkKeys));
  return keys;
}

// A KeySpec only views its path, so the joined text is kept here.
std::string_view joined_path(std::string_view section, std::string_view name) {
  static std::set<std::string> paths;
  return *paths.insert(std::string(section).append(".").append(name)).first;
}

}  // namespace

std::span<const LinkKey> link_keys() { return link_key_table(); }

std::vector<KeySpec> link_rows(LinkRole role) {
  std::vector<KeySpec> specs;
  for (const LinkKey& key : link_keys()) {
    if (key.help.of(role).empty()) continue;
    specs.push_back({.path = joined_path(kLinkSections.of(role), key.name),
                     .kind = key.kind,
                     .change = key.change,
                     .fallback = key.fallback.of(role),
                     .help = key.help.of(role),
                     .min = key.min,
                     .max = key.max,
                     .choices = key.choices.of(role),
                     .of_file = key.of_file});
  }
  return specs;
}

bool is_sink_address(std::string_view key) {
  const KeySpec* spec = find_key(key);
  if (spec == nullptr || parent_of(spec->path) != kLinkSections.sink) return false;
  return std::ranges::count(link_keys(), spec->path.substr(kLinkSections.sink.size() + 1),
                            &LinkKey::transport) > 0;
}

void set_extra_link_keys(std::span<const LinkKey> keys) {
  std::vector<LinkKey>& table = link_key_table();
  table.resize(std::size(kBuiltInLinkKeys));
  table.insert(table.end(), keys.begin(), keys.end());
  rows::rebuild_schema();
}

}  // namespace aortc
