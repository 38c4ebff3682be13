// Shows how far a long job has come.
#pragma once

#include <string>

namespace aortc {

// A bar on a terminal's standard error, and nothing elsewhere. It is wiped when it ends.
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
