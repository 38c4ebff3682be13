// The configuration that the loop runs on, and every way of changing it: set, lease and reload. A change is
// applied whole or refused.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "daemon/control/change_store.hpp"
#include "daemon/control/lease_table.hpp"
#include "daemon/control/request.hpp"
#include "daemon/driver/loop_driver.hpp"
#include "daemon/host/files_in_use.hpp"

namespace aortc {

struct Applied {
  std::vector<std::string> keys;  // those whose values differ
  bool may_ramp() const;
};

struct FileEdits {
  std::vector<std::string>
      pending;  // keys that were edited since the file was read, and differ from the loop's
  std::vector<std::string> overridden;  // keys on which an edit has no effect, because of the daemon's --set
};

struct NumberedSettings {
  uint64_t generation = 0;
  std::shared_ptr<const Settings> settings;
};

// Any thread may call current(). The other methods are for one thread, block while the engine stages a change
// and the disk stores it, and throw to refuse.
class LiveSettings {
 public:
  // The store may be null.
  LiveSettings(Settings settings, LoadSettings load, LoopDriver& driver, ChangeStore* store);

  // A change shows here as soon as the loop adopts it, which is before set() returns.
  NumberedSettings current() const;

  // Returns the settings that will be in force once every lease has expired.
  Settings without_leases() const { return leases_.reverted(*running()); }

  // As they were last read, without any live change.
  const FileSettings& from_file() const { return from_file_; }

  // The keys whose values have changed in the generations after this one.
  std::vector<std::string> keys_changed_since(uint64_t generation) const;

  Applied set(const SetRequest& request);
  Applied reload(const ReloadRequest& request);
  // Reads the file, and changes nothing.
  FileEdits file_edits() const;

  std::optional<int64_t> next_expiry_ns() const { return leases_.next_expiry_ns(); }
  // If the oldest lease has expired, restores the values that it replaced. If the loop refuses, the lease
  // comes due again a second later.
  void expire_lease();

 private:
  Applied set_with_lease(Settings next, const std::vector<std::string>& keys, double lease_s);
  Applied set_and_keep(const Settings& next, const std::vector<std::string>& keys);
  std::shared_ptr<const Settings> running() const { return current().settings; }
  // `before_offer` is called once the change has passed every check but the loop's own.
  Applied apply(Settings next, std::string_view cause, const std::function<void()>& before_offer = {});
  Refusal offer(Settings next, std::shared_ptr<const Parameters> parameters);
  void settle();

  const LoadSettings load_;
  LoopDriver& driver_;
  ChangeStore* const store_;
  FileSettings from_file_;
  FilesInUse files_in_use_{from_file_.named_files()};
  LeaseTable leases_;
  std::map<std::string, uint64_t> changed_in_;  // by key, the generation of its last change

  mutable std::mutex mutex_;
  NumberedSettings settled_;
  std::optional<NumberedSettings> offered_;
};

}  // namespace aortc
