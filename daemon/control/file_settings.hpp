// What a loop's file said when it was last read, to tell live changes by. It keeps only a checksum of the
// control matrix, which would otherwise stay in memory beside the one that has replaced it.
#pragma once

#include <optional>

#include "config/settings.hpp"
#include "daemon/host/files_in_use.hpp"
#include "pipeline/product/held_matrix.hpp"

namespace aortc {

// It is for one thread at a time, its const methods too.
class FileSettings {
 public:
  explicit FileSettings(Settings settings);

  const Settings& without_matrix() const { return rest_; }
  const std::vector<NamedFile>& named_files() const { return named_files_; }
  std::vector<std::string> given_keys() const;
  // Whether the file gives this key this value.
  bool gives(const std::string& key, const Value& value) const;
  // As changed_keys() from the file to `settings`.
  std::vector<std::string> keys_changed_in(const Settings& settings) const;

 private:
  bool is_own_matrix(const Array& matrix) const;

  Settings rest_;
  std::vector<NamedFile> named_files_;
  std::vector<size_t> matrix_shape_;
  std::optional<uint64_t> matrix_checksum_;
  // The last verdict is kept, so that a change of gain does not read the whole matrix again.
  mutable HeldMatrix last_compared_;
  mutable bool last_was_own_ = false;
};

}  // namespace aortc
