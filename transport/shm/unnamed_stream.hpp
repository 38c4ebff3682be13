// Creates a stream as an O_TMPFILE, and links it into its folder after the first write.
#pragma once

#include "transport/shm/stream.hpp"

namespace aortc::shm {

// The stream has no name until it holds a command, so no reader sees it empty and a process that is killed
// leaves nothing behind.
class UnnamedStream {
 public:
  explicit UnnamedStream(std::filesystem::path destination) : destination_(std::move(destination)) {}

  // Called once. Several slices make a ring. Throws Unusable.
  std::unique_ptr<Stream> make(const MessageHeader& shape, uint32_t slices = 1);
  // Why the stream can no longer be published, or null while it can.
  const char* loss_reason() const;
  // Gives the stream its name, or returns false if the name is taken or the folder has gone. Throws Unusable.
  bool publish();

 private:
  const std::filesystem::path destination_;
  Descriptor file_;
};

}  // namespace aortc::shm
