// Which keys hold leased values, until when, and what they return to. It is given the time, and changes no
// loop.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.hpp"

namespace aortc {

class LeaseTable {
 public:
  // Begins or renews a lease. A renewal still returns to what the key held before its first lease.
  void grant(const std::string& key, const Settings& before, int64_t expiry_ns);
  // Notes that the lease ends because its holder has given it back. A renewal takes that back.
  void release(const std::string& key) { leases_.at(key).is_released = true; }
  bool is_released(const std::string& key) const { return leases_.at(key).is_released; }
  // Ends the leases on and below this key, and leaves their values as they are.
  void end(std::string_view key);
  std::optional<int64_t> next_expiry_ns() const;

  // Reverts in `settings` the keys whose leases ran out first, and returns them. They come due again a second
  // later, unless they are ended by then, since the loop may refuse the old values.
  std::vector<std::string> revert_oldest(Settings& settings, int64_t now_ns);
  // The settings once every lease has expired.
  Settings reverted(Settings settings) const;

 private:
  struct Lease {
    std::optional<Setting> before;
    int64_t expiry_ns = 0;
    bool is_released = false;

    void revert(const std::string& key, Settings& settings) const;
  };

  std::map<std::string, Lease> leases_;
};

}  // namespace aortc
