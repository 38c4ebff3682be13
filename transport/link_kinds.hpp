// The one list of transports, and the function that picks from it to make a Link of a configuration's
// section.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "config/link_keys.hpp"
#include "transport/link/link.hpp"

namespace aortc {

struct LinkKind {
  std::string_view name;  // the key that selects this transport and holds the address
  std::function<LinkPtr(const LinkSection&)> read;
};

// Refuses the keys of every transport but the chosen one. Throws InputError, and opens nothing.
LinkPtr read_link(const LinkSection& section);

// Adds a transport that is not built in, such as a test's, to the list and its keys to the schema, until it
// is destroyed. Only one may exist at a time, and no other thread may use settings while it is made or
// destroyed.
class ScopedLinkKind {
 public:
  ScopedLinkKind(LinkKind kind, std::span<const LinkKey> keys);
  ~ScopedLinkKind();
  ScopedLinkKind(const ScopedLinkKind&) = delete;
  ScopedLinkKind& operator=(const ScopedLinkKind&) = delete;
};

}  // namespace aortc
