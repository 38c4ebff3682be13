#include "transport/link_kinds.hpp"

#include <spdlog/fmt/fmt.h>

#include "transport/genicam/genicam_link.hpp"
#include "transport/shm/shm_link.hpp"
#include "transport/zmq/zmq_link.hpp"

namespace aortc {
namespace {

std::vector<LinkKind>& link_kinds() {
  static std::vector<LinkKind> kinds{
      {"zmq", read_zmq_link},
      {"shm", read_shm_link},
      {"genicam", read_genicam_link},
  };
  return kinds;
}

// Not every key exists in every section: a source has no `create`, for example.
bool is_given(const Settings& settings, const std::string& key) {
  return (find_key(key) != nullptr || is_section(key)) && settings.has(key);
}

// A section that names no transport gets the first, whose reader then reports the missing address.
const LinkKind& chosen_kind(const LinkSection& section) {
  const LinkKind* chosen = nullptr;
  for (const LinkKind& kind : link_kinds()) {
    const std::string key = fmt::format("{}.{}", section.key, kind.name);
    if (!is_given(section.settings, key)) continue;
    if (chosen != nullptr)
      section.settings.fail(key, fmt::format("found {} too, expected one of the two", chosen->name));
    chosen = &kind;
  }
  return chosen != nullptr ? *chosen : link_kinds().front();
}

// A group of keys such as `curve` is refused as a whole.
void refuse_foreign_key(const LinkSection& section, const LinkKey& foreign) {
  const std::string key = fmt::format("{}.{}", section.key, foreign.name.substr(0, foreign.name.find('.')));
  if (!is_given(section.settings, key) || (foreign.false_is_absent && !section.settings.flag(key))) return;
  section.settings.refuse_if_given(key, fmt::format("{}.{}", section.key, foreign.transport));
}

}  // namespace

LinkPtr read_link(const LinkSection& section) {
  const LinkKind& kind = chosen_kind(section);
  // The keys that are wrong whatever their value are reported first.
  for (const bool by_value : {false, true}) {
    for (const LinkKey& key : link_keys()) {
      if (!key.transport.empty() && key.transport != kind.name && key.false_is_absent == by_value)
        refuse_foreign_key(section, key);
    }
  }
  return kind.read(section);
}

ScopedLinkKind::ScopedLinkKind(LinkKind kind, std::span<const LinkKey> keys) {
  set_extra_link_keys(keys);
  link_kinds().push_back(std::move(kind));
}

ScopedLinkKind::~ScopedLinkKind() {
  link_kinds().pop_back();
  set_extra_link_keys({});
}

}  // namespace aortc
