// Logs a warning about a user's file, unless this thread has muted such warnings.
#pragma once

#include <spdlog/spdlog.h>

#include <string_view>
#include <utility>

namespace aortc {

// The driver library reads files under one of these, since the log belongs to the program that calls it.
class MutedInputWarnings {
 public:
  MutedInputWarnings() noexcept : was_muted_(std::exchange(muted_, true)) {}
  ~MutedInputWarnings() { muted_ = was_muted_; }
  MutedInputWarnings(const MutedInputWarnings&) = delete;
  MutedInputWarnings& operator=(const MutedInputWarnings&) = delete;

  static bool in_force() noexcept { return muted_; }

 private:
  static inline thread_local bool muted_ = false;
  const bool was_muted_;
};

inline void warn_about_input(std::string_view text) {
  if (!MutedInputWarnings::in_force()) spdlog::warn("{}", text);
}

}  // namespace aortc
