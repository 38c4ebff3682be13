#include "daemon/control/lease_table.hpp"

#include "base/clock.hpp"
#include "config/keys.hpp"

namespace aortc {

void LeaseTable::Lease::revert(const std::string& key, Settings& settings) const {
  if (before) {
    settings.set(key, before->value, before->origin);
  } else {
    settings.erase(key);
  }
}

void LeaseTable::grant(const std::string& key, const Settings& before, int64_t expiry_ns) {
  const auto [lease, is_new] = leases_.try_emplace(key);
  if (is_new && before.given().contains(key)) lease->second.before = before.given().at(key);
  lease->second.expiry_ns = expiry_ns;
  lease->second.is_released = false;
}

void LeaseTable::end(std::string_view key) {
  std::erase_if(leases_, [&](const auto& lease) { return lease.first == key || is_below(lease.first, key); });
}

std::optional<int64_t> LeaseTable::next_expiry_ns() const {
  std::optional<int64_t> first;
  for (const auto& [key, lease] : leases_) first = std::min(first.value_or(lease.expiry_ns), lease.expiry_ns);
  return first;
}

std::vector<std::string> LeaseTable::revert_oldest(Settings& settings, int64_t now_ns) {
  const auto oldest_ns = next_expiry_ns();
  std::vector<std::string> expired;
  for (auto& [key, lease] : leases_) {
    if (lease.expiry_ns != oldest_ns || lease.expiry_ns > now_ns) continue;
    expired.push_back(key);
    lease.expiry_ns = now_ns + kSecondNs;
    lease.revert(key, settings);
  }
  return expired;
}

Settings LeaseTable::reverted(Settings settings) const {
  for (const auto& [key, lease] : leases_) lease.revert(key, settings);
  return settings;
}

}  // namespace aortc
