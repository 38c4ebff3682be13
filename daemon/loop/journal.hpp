#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "daemon/descriptor.hpp"

namespace aortc {

// The last command sent, kept in a mapped file that outlives a crash. A clean exit removes the file, so
// finding one means that the mirror was left somewhere else.
class Journal {
 public:
  struct Remains {
    std::vector<float> command;
    bool faulted = false;
  };

  // Throws InputError if the file is another daemon's, damaged or unusable.
  Journal(std::filesystem::path file, size_t actuators);
  // Removes the file if nothing is recorded in it.
  ~Journal();
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;

  const std::filesystem::path& file() const { return file_; }
  std::optional<Remains> read() const;

  // For the loop thread: stores to memory, and nothing else.
  void record(std::span<const float> command) noexcept;
  void record_fault(bool faulted) noexcept;
  void clear() noexcept;

 private:
  struct Head;
  float* copy(uint32_t number) const noexcept;

  const std::filesystem::path file_;
  const size_t actuators_;
  const size_t bytes_;
  Descriptor descriptor_;
  Head* head_ = nullptr;
};

}  // namespace aortc
