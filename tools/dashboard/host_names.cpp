#include "tools/dashboard/host_names.hpp"

#include <arpa/inet.h>
#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/error.hpp"
#include "base/text.hpp"

namespace aortc::dashboard {
namespace {

std::string canonical_name(std::string_view name) {
  if (name.ends_with('.')) name.remove_suffix(1);
  return lower_case(std::string(name));
}

bool is_address(int family, std::string_view text) {
  in6_addr parsed{};
  return inet_pton(family, std::string(text).c_str(), &parsed) == 1;
}

}  // namespace

HostNames::HostNames(const std::vector<std::string>& further) : names_{"localhost"} {
  std::array<char, HOST_NAME_MAX + 1> own{};
  if (gethostname(own.data(), HOST_NAME_MAX) == 0) names_.push_back(canonical_name(own.data()));
  for (const std::string& given : further) {
    const std::string name = canonical_name(given);
    if (name.empty() ||
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != std::string::npos)
      throw InputError("--host", "",
                       fmt::format("found {}, expected a host name with no port", excerpt(given)));
    names_.push_back(name);
  }
}

bool HostNames::include(std::string_view host) const {
  if (const size_t colon = host.find_last_not_of("0123456789");
      colon != std::string_view::npos && host[colon] == ':') {
    host = host.substr(0, colon);
  }
  if (host.starts_with('[') && host.ends_with(']'))
    return is_address(AF_INET6, host.substr(1, host.size() - 2));
  return is_address(AF_INET, host) || std::ranges::count(names_, canonical_name(host)) > 0;
}

}  // namespace aortc::dashboard
