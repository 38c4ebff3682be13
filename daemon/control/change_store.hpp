#pragma once

#include <atomic>

#include "daemon/control/change_file.hpp"
#include "daemon/control/change_folder.hpp"
#include "telemetry/publisher.hpp"

namespace aortc {

// Keeps on disk how a loop's settings differ from its file, and decides what becomes of that at the next
// start: see "Unsaved changes" in docs/control.md. Up to begin() it is for the main thread, and from then on
// for the thread that makes changes.
class ChangeStore {
 public:
  // Reads what the last run left, and alters nothing, since this start may still fail.
  explicit ChangeStore(Settings from_file);
  ~ChangeStore();
  ChangeStore(const ChangeStore&) = delete;
  ChangeStore& operator=(const ChangeStore&) = delete;

  // The file's settings, with the last run's changes if those are resumed.
  const Settings& starting_settings() const { return resumed_ ? *resumed_ : from_file_; }
  bool resumes() const { return resumed_.has_value(); }
  bool sets_aside() const { return setting_aside_.has_value(); }
  // For changes with which the loop cannot start. They are set aside instead.
  void refuse_to_resume(const std::string& problem);
  // Once the start is certain. Sets aside what is not resumed, and announces either.
  void begin(Publisher& publisher);

  const Settings& from_file() const { return from_file_; }
  // A change is drafted before the loop takes it, so that one that cannot be kept is refused whole.
  // Either commit() or discard_draft() follows, even if this throws.
  void draft(const Settings& settings);
  // Returns once the draft would outlast a power failure.
  void commit();
  void discard_draft();
  // After a reload, which leaves nothing unsaved.
  void start_over(Settings from_file);

  // For any thread. Without this, the next start takes the exit for an unclean one.
  void note_clean_exit() { exits_cleanly_ = true; }

 private:
  struct Contents {
    ChangeFile file;
    std::map<std::string, Array> arrays;  // by key; only those that differ from the file's
    std::vector<std::string> unsaved_keys;
  };
  struct Reason {
    std::string_view cause;
    std::string text;
  };

  void judge_last_run();
  void set_aside(Publisher& publisher);
  Contents contents_for(const Settings& settings) const;
  void forget_if_removed();
  void write_draft();
  void remove_unused_files() const;

  Settings from_file_;
  std::string config_checksum_;
  std::optional<ChangeFolder> folder_;  // none until there is something to keep
  std::optional<Settings> resumed_;
  std::optional<Reason> setting_aside_;
  Contents kept_, draft_;
  std::atomic<bool> exits_cleanly_ = false;
  Publisher* publisher_ = nullptr;  // from begin() on
};

}  // namespace aortc
