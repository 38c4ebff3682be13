#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "pipeline/parameters.hpp"

namespace aortc {

// The memory that the loop thread shares with an engine. It stays in place for the engine's life.
struct EngineBuffers {
  std::span<const std::span<std::byte>> frames;  // in: one for each sensor
  std::span<float> carry;                        // in: one for each output, read during finish()
  std::span<const float> correction;             // out after finish(): carry - gain * (matrix @ slopes)
  std::span<const uint32_t> lit_boxes;           // out after finish(): one count for each sensor
  std::span<const float> slopes;                 // out after collect()
};

// Turns pixels and a carry vector into slopes and a correction. An engine keeps no history and knows no
// control law, mirror or transport. It is built for one shape of Parameters, which it does not own.
//
// A frame is begin(), rows_ready() up to the last row, finish(), collect() and rearm(). One that is
// abandoned before finish() leaves no trace.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual std::string name() const = 0;
  // What it runs on and how, for the log.
  virtual std::string description() const = 0;
  virtual const EngineBuffers& buffers() const noexcept = 0;

  // Control thread, beside a running loop: prepares parameters of the same shape, in place of any that
  // were staged but not adopted. Never overlaps adopt().
  virtual void stage(const Parameters& parameters) = 0;
  // Control thread: what has broken, if anything. A dead GPU tells nobody unless asked.
  virtual std::optional<std::string> failure() { return std::nullopt; }

  // Loop thread, between frames: switches to the staged parameters.
  virtual void adopt() noexcept = 0;
  virtual void begin() noexcept {}
  // The first `rows` rows of this sensor's frame are in its buffer.
  virtual void rows_ready(size_t /*sensor*/, uint32_t /*rows*/) noexcept {}
  // These two return false if the engine did not answer in time; it must then not be used again.
  [[nodiscard]] virtual bool finish(int64_t deadline_ns) noexcept = 0;
  // Waits for what the command does not depend on, once the command has left.
  [[nodiscard]] virtual bool collect(int64_t /*deadline_ns*/) noexcept { return true; }
  // The outputs have been read, and may be overwritten.
  virtual void rearm() noexcept {}

  // For fault drills: makes the hardware fail in earnest at the next frame. False if there is none to fail.
  virtual bool crash_for_drill() noexcept { return false; }
};

}  // namespace aortc
