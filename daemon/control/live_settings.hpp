#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "daemon/control/change_store.hpp"
#include "daemon/control/request.hpp"
#include "daemon/driver/loop_driver.hpp"

namespace aortc {

struct Applied {
  std::vector<std::string> keys;  // those whose values differ
  bool may_ramp() const;
};

struct NumberedSettings {
  uint64_t generation = 0;
  std::shared_ptr<const Settings> settings;
};

// The configuration that the loop runs on, and every way of changing it. A change is whole or refused.
// All but current() are for one thread, take as long as staging and the disk do, and
// throw to refuse.
class LiveSettings {
 public:
  // The store may be null.
  LiveSettings(Settings settings, LoadSettings load, LoopDriver& driver, ChangeStore* store);

  // A change is here from the moment that the loop takes it, which is before set() returns.
  NumberedSettings current() const;

  // What runs once every lease has run out.
  Settings without_leases() const { return reverted(*running(), leases_); }

  Applied set(const SetRequest& request);
  Applied reload(bool force);

  std::optional<int64_t> next_expiry_ns() const;
  // Restores what the oldest lease had replaced, if it has run out. If the loop refuses, it tries again
  // later.
  void expire_lease();

 private:
  struct Lease {
    std::optional<Setting> before;
    int64_t expiry_ns = 0;

    void revert(const std::string& key, Settings& settings) const;
  };

  using Leases = std::map<std::string, Lease>;

  static Settings reverted(Settings settings, const Leases& leases);
  Applied set_with_lease(const SetRequest& request, double lease_s);
  Applied set_and_keep(const SetRequest& request);
  std::shared_ptr<const Settings> running() const { return current().settings; }
  // `before_offer` is called once the change has passed every check but the loop's own.
  Applied apply(Settings next, std::string_view cause, const std::function<void()>& before_offer = {});
  Refusal offer(Settings next, std::shared_ptr<const Parameters> parameters);
  void settle();

  const LoadSettings load_;
  LoopDriver& driver_;
  ChangeStore* const store_;
  Settings from_file_;
  Leases leases_;

  mutable std::mutex mutex_;
  NumberedSettings settled_;
  std::optional<NumberedSettings> offered_;
};

}  // namespace aortc
