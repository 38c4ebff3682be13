#pragma once

#include <deque>
#include <mutex>

#include "pipeline/parameters/parameters.hpp"
#include "telemetry/recording/parameter_writer.hpp"
#include "telemetry/recording/tape.hpp"

namespace aortc {

// The bytes of a generation's arrays, but for those that it shares with `before`.
size_t own_array_bytes(const Settings& settings, const Settings* before = nullptr);

// The loop's recent past: its tape, and the parameters that the tape refers to. For any thread.
class Recorder {
 public:
  Recorder(const Settings& settings, const Parameters& parameters, uint32_t run);

  Tape& tape() noexcept { return tape_; }
  // With no reason and no segments.
  const Manifest& blank_manifest() const { return manifest_; }

  // Before the loop adopts it, so that no step is ahead of its parameters.
  void add(uint64_t number, Generation generation);
  // If the loop did not.
  void withdraw(uint64_t number);
  // Null if it is forgotten.
  std::shared_ptr<const Generation> find(uint64_t number);
  // Frees what the tape no longer needs, and what is past the memory limit. Call it now and then.
  void forget_old(uint64_t in_use);

 private:
  struct Entry {
    uint64_t number = 0;
    std::shared_ptr<const Generation> generation;
    size_t bytes = 0;  // that forgetting it frees, once it has a successor
    std::optional<uint64_t> retired_at_position;
    int64_t retired_ns = 0;
  };

  Tape tape_;
  const Manifest manifest_;
  const size_t most_retired_bytes_;
  std::mutex mutex_;
  std::deque<Entry> entries_;
};

}  // namespace aortc
