// This process's exclusive claim on one sink, and the files that say where its mirror is: see "Where the
// mirror is" in docs/operating.md. It is for the main thread.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "daemon/position/journal.hpp"
#include "transport/link/link.hpp"

namespace aortc {

// "aortc-" and a hash of the text that is the same in every release.
std::string hashed_file_stem(std::string_view text);

class SinkClaim {
 public:
  // `migrated` takes the place of whatever the files say. Throws InputError if another daemon has the sink,
  // or a file cannot be written.
  SinkClaim(const Link& sink, const WireFormat& wire, const std::filesystem::path& journal_folder,
            std::optional<PositionRecord> migrated);
  // Saves the final position in the mark file. The loop must have ended.
  ~SinkClaim();
  SinkClaim(const SinkClaim&) = delete;
  SinkClaim& operator=(const SinkClaim&) = delete;

  Journal& journal() { return *journal_; }

 private:
  void lock(const Link& sink);
  PositionRecord latest_record();

  const std::string stem_;
  Descriptor lock_;
  const std::filesystem::path journal_file_, mark_file_, marker_file_;
  bool shared_ = false;  // a daemon with other state folders has used this sink
  std::optional<Journal> journal_;
};

}  // namespace aortc
