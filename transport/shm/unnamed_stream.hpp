#pragma once

#include "transport/shm/stream.hpp"

namespace aortc::shm {

// A new stream, which has no name until it holds something that readers may see. So even a process that is
// killed leaves nothing behind.
class UnnamedStream {
 public:
  explicit UnnamedStream(std::filesystem::path destination) : destination_(std::move(destination)) {}

  // Called once. Throws Unusable.
  std::unique_ptr<Stream> make(const MessageHeader& shape);
  // As Stream::loss_reason.
  const char* loss_reason() const;
  // Gives it its name, or returns false if it has met a fate. Throws Unusable.
  bool publish();

 private:
  const std::filesystem::path destination_;
  Descriptor file_;
};

}  // namespace aortc::shm
