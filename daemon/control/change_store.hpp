// Keeps on disk how a loop's settings differ from its file, and decides at the next start whether to resume
// those changes: see "Unsaved changes" in docs/operating.md.
#pragma once

#include <atomic>

#include "daemon/control/change_file.hpp"
#include "daemon/control/change_folder.hpp"
#include "daemon/control/file_settings.hpp"
#include "telemetry/publisher.hpp"

namespace aortc {

// The main thread uses it up to begin(). From then on it belongs to the thread that makes changes.
class ChangeStore {
 public:
  // Reads what the last run left, and alters nothing, since this start may still fail.
  explicit ChangeStore(Settings from_file);
  ~ChangeStore();
  ChangeStore(const ChangeStore&) = delete;
  ChangeStore& operator=(const ChangeStore&) = delete;

  // The file's settings, with the last run's changes if those are resumed. They last until begin().
  const Settings& starting_settings() const { return resumed_ ? *resumed_ : at_start_; }
  bool resumes() const { return resumed_.has_value(); }
  bool sets_aside() const { return setting_aside_.has_value(); }
  // Call this if the loop cannot start with the changes. They are then set aside instead of resumed.
  void refuse_to_resume(const std::string& problem);
  // Call this once the start can no longer fail. It announces that the changes are resumed, or sets them
  // aside and announces that.
  void begin(Publisher& publisher);

  const FileSettings& from_file() const { return from_file_; }
  // A change is drafted before the loop takes it, so that one that cannot be kept is refused whole.
  // Either commit() or discard_draft() follows, even if this throws.
  void draft(const Settings& settings);
  // Returns once the draft would outlast a power failure.
  void commit();
  void discard_draft();
  // Call this after a reload. It takes the new file as the baseline and drops the stored changes.
  void start_over(FileSettings from_file, std::string config_checksum);

  // Any thread may call this. Without the call, the next start treats the exit as unclean.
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

  Settings at_start_;
  FileSettings from_file_;
  std::string config_checksum_;
  std::optional<ChangeFolder> folder_;  // none until there is something to keep
  std::optional<Settings> resumed_;
  std::optional<Reason> setting_aside_;
  Contents kept_, draft_;
  std::atomic<bool> exits_cleanly_ = false;
  Publisher* publisher_ = nullptr;  // from begin() on
};

}  // namespace aortc
