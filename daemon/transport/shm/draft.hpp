#pragma once

#include "daemon/transport/shm/stream.hpp"

namespace aortc::shm {

// The hidden name of a new stream, until it holds something that readers may see. Removes the file unless it
// was published.
class Draft {
 public:
  explicit Draft(std::filesystem::path destination) : destination_(std::move(destination)) {}
  ~Draft();
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  // Called once. Throws Unusable.
  std::unique_ptr<Stream> make(const MessageHeader& shape);
  const std::filesystem::path& file() const { return file_; }
  // Whether anything, even a link to nothing, has the name that the stream is to get.
  bool preceded() const;
  // Gives it that name, or returns false if it was preceded or removed. Throws Unusable.
  bool publish();

 private:
  const std::filesystem::path destination_;
  std::filesystem::path file_;
};

}  // namespace aortc::shm
