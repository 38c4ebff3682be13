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
    {"zmq", "zmq", Kind::endpoint,
     in_every_role("the ZeroMQ endpoint that frames come from or commands go to")},
    {"zmq",
     "bind",
     Kind::flag,
     in_every_role("whether the daemon binds the endpoint, instead of connecting to it"),
     {"false", "true", "true"}},
    {"zmq",
     "pattern",
     Kind::choice,
     in_every_role("the type of the daemon's ZeroMQ socket"),
     {"sub", "pub", "pub"},
     {"sub|pull", "pub|push", "pub|push"}},
    {"zmq", "header", Kind::flag, in_every_role("whether each message has aortc's header before its values"),
     in_every_role("true")},
    {"zmq", "direct", Kind::flag,
     in_every_role("whether the loop thread itself reads or writes the socket. With `false`, messages pass "
                   "through libzmq and its thread"),
     in_every_role("true")},
    {"zmq", "allow", Kind::texts,
     in_every_role("the addresses and networks that may connect to a bound `tcp://` endpoint. Optional")},
    {.transport = "zmq",
     .name = "insecure",
     .kind = Kind::flag,
     .help = in_every_role("whether anybody on the network may connect to a bound `tcp://` endpoint"),
     .fallback = in_every_role("false"),
     .false_is_absent = true},
    {"zmq", "curve.key", Kind::path,
     in_every_role("the file with the daemon's secret CURVE key. Optional; it turns on encryption and "
                   "authentication, and the link then uses libzmq")},
    {"zmq", "curve.clients", Kind::texts,
     in_every_role("the public CURVE keys of the cameras, drivers or receivers that may connect. Write each "
                   "in Z85, in quotes")},

    {.name = "reports",
     .kind = Kind::choice,
     .help = {.sink = "whether the mirror's driver must report its shape. With `required`, nothing is sent "
                      "until it has. With `auto`, reports are used if the driver sends them"},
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
     .help = in_every_role("the ImageStreamIO shared-memory stream that frames come from or commands go to"),
     .of_file = true},
    {"shm", "create", Kind::flag, in_outputs("whether the daemon creates the stream if it is missing"),
     in_outputs("false")},
    {.transport = "shm",
     .name = "driver",
     .kind = Kind::name,
     .help = in_outputs("the name of the program or script that drives the mirror from the stream. Optional "
                        "for a driver that is built on libaortc"),
     .of_file = true},
    {"shm", "wait_for_driver", Kind::flag,
     in_outputs("whether each write waits until the stream has a driver, and that driver has taken the last "
                "command"),
     in_outputs("true")},

    {"genicam",
     "genicam",
     Kind::text,
     {.source = "the GenICam camera that frames come from. Give the IPv4 address of a GigE Vision camera, or "
                "the id of any other"}},
    {.transport = "genicam",
     .name = "features.*",
     .kind = Kind::scalar,
     .help = {.source = "the value of one of the camera's features, under its GenICam name. Optional"},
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
