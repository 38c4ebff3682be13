// The host names that the dashboard answers to, as a guard against DNS rebinding. Any web page can point a
// name of its own at this machine, but its requests then carry that name in their Host header.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace aortc::dashboard {

class HostNames {
 public:
  // Every IP address, localhost and this machine's name are accepted as well as `further`. Throws InputError.
  explicit HostNames(const std::vector<std::string>& further);

  // Takes the value of a Host header, with or without a port.
  bool include(std::string_view host) const;

 private:
  std::vector<std::string> names_;
};

}  // namespace aortc::dashboard
