#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace aortc::dashboard {

// The names that the server answers to. Any web page can point a name of its own at this machine (DNS
// rebinding), but its requests then carry that name in their Host header.
class HostNames {
 public:
  // Beside these, it has every IP address, localhost and this machine's name. Throws InputError.
  explicit HostNames(const std::vector<std::string>& further);

  // Takes the value of a Host header, with or without a port.
  bool include(std::string_view host) const;

 private:
  std::vector<std::string> names_;
};

}  // namespace aortc::dashboard
