#pragma once

#include <filesystem>
#include <span>

#include "base/descriptor.hpp"
#include "daemon/position/position_record.hpp"

namespace aortc {

// One sink's PositionRecord in a mapped file, which outlives a crash.
class Journal {
 public:
  // Replaces what the file held. Throws InputError if it is another daemon's, or unusable.
  Journal(const std::filesystem::path& file, const PositionRecord& start);
  // For a sink with no past.
  Journal(const std::filesystem::path& file, const WireFormat& wire);
  ~Journal();
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;

  PositionRecord read() const;

  // For the loop thread: stores to memory, and nothing else.
  void record(std::span<const std::byte> command, Knowledge knowledge) noexcept;
  void record(Knowledge knowledge) noexcept;
  void record(Ending ending) noexcept { head_->ending = ending; }
  void record_holder(int32_t pid) noexcept { head_->holder_pid = pid; }

 private:
  size_t bytes_ = 0;
  Descriptor descriptor_;
  PositionHead* head_ = nullptr;
};

}  // namespace aortc
