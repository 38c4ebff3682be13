// A progress bar for long jobs.
#pragma once

#include <string>

namespace aortc {

// The bar is drawn on standard error, and only if that is a terminal. The destructor erases it.
class Progress {
 public:
  Progress(std::string label, size_t total);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void advance(size_t more = 1);

 private:
  void draw() const;

  const std::string label_;
  const size_t total_;
  const bool shown_;
  size_t done_ = 0;
};

}  // namespace aortc
