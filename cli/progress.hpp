// A progress bar for long jobs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace aortc {

// The bar is drawn on standard error, and only if that is a terminal. The destructor erases it.
class Progress {
 public:
  // For a job that calls advance().
  Progress(std::string label, size_t total);
  // For a job that calls show().
  explicit Progress(std::string label);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void advance(size_t more = 1);
  // `share` is from 0 to 1, and a job with no set end has none. Call it as often as you like: it draws only
  // once a second, so that the terminal takes next to no time from a loop that is being timed.
  void show(std::optional<double> share, std::string_view note = {});

 private:
  void draw(std::optional<double> share, std::string_view note) const;

  const std::string label_;
  const size_t total_ = 1;
  const bool is_terminal_;
  size_t done_ = 0;
  int64_t next_draw_ns_ = 0;
};

}  // namespace aortc
