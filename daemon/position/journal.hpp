// Keeps one sink's PositionRecord in a memory-mapped file, so that it survives a crash. The loop thread
// updates it without system calls.
#pragma once

#include <filesystem>
#include <span>

#include "base/descriptor.hpp"
#include "daemon/position/position_record.hpp"

namespace aortc {

class Journal {
 public:
  // Replaces what the file held. Throws InputError if it is another daemon's, or unusable.
  Journal(const std::filesystem::path& file, const PositionRecord& start);
  // Starts with a blank record, for a sink that has never been sent anything.
  Journal(const std::filesystem::path& file, const WireFormat& wire);
  ~Journal();
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;

  PositionRecord read() const;

  // These only store to memory, so the loop thread may call them.
  void record(std::span<const std::byte> command, Knowledge knowledge) noexcept;
  void record(Knowledge knowledge) noexcept;
  void record(Ending ending) noexcept { head_->ending = ending; }

 private:
  size_t bytes_ = 0;
  Descriptor descriptor_;
  PositionHead* head_ = nullptr;
};

}  // namespace aortc
