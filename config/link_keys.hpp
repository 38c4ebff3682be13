// The keys of a link: a sensor's `source`, a mirror's `sink` or an offload's `to`. Each key is written once,
// and becomes a row of the schema in each of the three sections that has it.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "config/schema.hpp"

namespace aortc {

enum class LinkRole { source, sink, offload };

// A text that may differ between the three sections.
struct TextByRole {
  std::string_view source, sink, offload;

  constexpr std::string_view of(LinkRole role) const {
    return role == LinkRole::source ? source : role == LinkRole::sink ? sink : offload;
  }
};

constexpr TextByRole in_every_role(std::string_view text) { return {text, text, text}; }

struct LinkKey {
  std::string_view transport;  // the key that selects it, such as "zmq"; empty for a key of every transport
  std::string_view name;       // within the section, such as "curve.key"
  Kind kind;
  TextByRole help;  // empty where the section lacks this key
  TextByRole fallback{};
  TextByRole choices{};
  double min = KeySpec().min;
  double max = KeySpec().max;
  bool of_file = false;          // as in KeySpec
  bool false_is_absent = false;  // of a flag: `false` is accepted beside another transport
  Change change = Change::restart;
};

// The keys of all transports, in the schema's order.
std::span<const LinkKey> link_keys();

// The schema's rows for one of the three sections.
std::vector<KeySpec> link_rows(LinkRole role);

// Whether this key holds the address of a mirror's sink, as "mirrors.dm.sink.zmq" does.
bool is_sink_address(std::string_view key);

// Appends the keys of a transport that is not built in, in place of those of an earlier call, and rebuilds
// the schema. This invalidates every KeySpec, so no other thread may be using settings. See ScopedLinkKind.
void set_extra_link_keys(std::span<const LinkKey> keys);

}  // namespace aortc
