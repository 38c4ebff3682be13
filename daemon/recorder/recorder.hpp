// The flight recorder: the tape of the loop's recent steps, and the generations of parameters that it refers
// to. A mutex guards the generations, so any thread but the loop's may use them.
#pragma once

#include <deque>
#include <mutex>

#include "pipeline/parameters/parameters.hpp"
#include "telemetry/recording/parameter_writer.hpp"
#include "telemetry/recording/tape.hpp"

namespace aortc {

// Estimates the bytes of a generation's settings, without the arrays that it shares with `before`.
size_t own_array_bytes(const Settings& settings, const Settings* before = nullptr);

class Recorder {
 public:
  Recorder(const Settings& settings, const Parameters& parameters, uint32_t run, bool keeps_pixels = true);

  Tape& tape() noexcept { return tape_; }
  // The manifest that every recording starts from, with no reason and no segments.
  const Manifest& blank_manifest() const { return manifest_; }

  // Add a generation before the loop adopts it, so that every step on the tape can find its parameters.
  void add(uint64_t number, Generation generation);
  // Removes the newest generation if the loop refused it.
  void withdraw(uint64_t number);
  // Returns null if that generation has been freed.
  std::shared_ptr<const Generation> find(uint64_t number);
  // Frees what the tape no longer needs, and what is past the memory limit. Call it now and then.
  void forget_old(uint64_t in_use);

 private:
  struct Entry {
    uint64_t number = 0;
    std::shared_ptr<const Generation> generation;
    size_t bytes = 0;  // what removing it would free; set once it has a successor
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
