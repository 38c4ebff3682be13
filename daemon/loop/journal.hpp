#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "daemon/descriptor.hpp"

namespace aortc {

// The last command sent, and how the run would have ended then, in a mapped file that outlives a crash.
class Journal {
 public:
  enum class Ending : uint32_t { unclean, fault, clean };
  struct Remains {
    std::vector<float> command;
    Ending ending = Ending::unclean;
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
  void record_ending(Ending ending) noexcept;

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
