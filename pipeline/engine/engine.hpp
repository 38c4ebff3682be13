// The interface of whatever turns pixels into a correction, on the CPU or on a GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "base/stages.hpp"
#include "pipeline/parameters/parameters.hpp"

namespace aortc {

class RankParts;

// The memory that the loop thread shares with an engine. It stays in place for the engine's life, and
// starts as zeros. The engine writes to none of the inputs.
struct EngineBuffers {
  // In, read up to finish().
  std::span<const std::span<std::byte>> frames;  // one for each sensor
  std::span<uint32_t> absent;                    // one for each sensor; non-zero makes its slopes and flux 0
  std::span<float> feedback;                     // follows the slopes: one for each further column
  std::span<float> carry;                        // one for each output

  // Out after finish().
  std::span<const float> correction;    // one for each actuator, where there is a matrix
  std::span<const uint32_t> lit_boxes;  // for each sensor, how many of its fluxes are above min_flux

  // Out after collect().
  std::span<const float> slopes;
  std::span<const float> flux;      // the sensors', joined
  std::span<const float> products;  // one for each row
  // Empty, or for each sensor non-zero if its frame stayed on another rank.
  std::span<const uint32_t> without_pixels;

  bool has_pixels(size_t sensor) const noexcept {
    return without_pixels.empty() || without_pixels[sensor] == 0;
  }
};

// Turns pixels into slopes and a correction:
//   products = matrix @ [slopes, feedback]
//   v = command_stage(carry, gain, products, limit), over the first `outputs` rows
//   correction = modes_to_commands @ v, or v itself without that matrix
// It also does the controller's side products. An engine keeps no history and knows no control law, mirror or
// transport. It is built for one shape of Parameters, which it does not own.
//
// A frame is finish(), collect() and rearm(). It uses whatever lies in the buffers then, be it old or new.
// Before that, feedback_ready(), begin() and rows_ready() let it start early. They change no bit of the
// result, and leave no trace if abandoned.
//
// This is the side that the loop thread calls.
class FrameEngine {
 public:
  virtual ~FrameEngine() = default;

  virtual const EngineBuffers& buffers() const noexcept = 0;
  // Null unless the engine is spread over ranks.
  virtual RankParts* parts() noexcept { return nullptr; }
  // Whether the work goes on without the loop thread, so that only finish() and collect() take any time.
  virtual bool works_apart() const noexcept { return false; }

  // Runs a frame and discards it, so that the first real one finds this core's caches warm. As for finish(),
  // false means that the engine did not answer.
  [[nodiscard]] virtual bool rehearse(int64_t /*deadline_ns*/) noexcept { return true; }
  // Between frames: switches to the staged parameters.
  virtual void adopt() noexcept = 0;
  // The feedback and the carry are written, and stay until finish() or the next such call.
  virtual void feedback_ready() noexcept {}
  // This sensor's buffer is about to be overwritten.
  virtual void begin(size_t /*sensor*/) noexcept {}
  // The first `rows` rows of this sensor's frame are in its buffer.
  virtual void rows_ready(size_t /*sensor*/, uint32_t /*rows*/) noexcept {}
  // Just after begin(0): the whole frame lies at this address on the GPU, and stays until collect(). False if
  // the engine reads only its own buffer.
  virtual bool take_in_place(const void* /*frame*/) noexcept { return false; }
  // May come just before finish(), with every input in place.
  virtual void start() noexcept {}
  // These two return false if the engine did not answer in time; it must then not be used again.
  [[nodiscard]] virtual bool finish(int64_t deadline_ns) noexcept = 0;
  // Waits for what the command does not depend on, once the command has left.
  [[nodiscard]] virtual bool collect(int64_t /*deadline_ns*/) noexcept { return true; }
  // After collect(), at most once for each side and in their order: that side's matrix @ vector, which stays
  // until rearm(). Empty if the engine did not answer in time, as for finish().
  [[nodiscard]] virtual std::span<const float> side_product(Side side, std::span<const float> vector,
                                                            int64_t deadline_ns) noexcept = 0;
  // The time that it has worked on each stage since the last call. One that works apart knows it at
  // collect().
  virtual StageTimes take_stage_times() noexcept { return {}; }
  // The outputs have been read, and may be overwritten.
  virtual void rearm() noexcept {}

  // For fault drills: makes the GPU really crash at the next frame. False if the engine has no GPU.
  virtual bool crash_for_drill() noexcept { return false; }
};

// The side of an engine that the other threads call.
class EngineControl {
 public:
  virtual ~EngineControl() = default;

  virtual std::string name() const = 0;
  // What it runs on and how. Two engines with one name and one description give the same bits.
  virtual std::string description() const = 0;
  // Starts an engine that was made to launch later. It is called once.
  virtual void launch() {}
  // Change thread, beside a running loop: prepares parameters of the same shape, in place of any that
  // were staged but not adopted. Never overlaps adopt().
  virtual void stage(const Parameters& parameters) = 0;
  // Change thread, after adopt() or in place of it: frees its copies of any matrices but those in use.
  virtual void retire() noexcept {}
  // Main thread: what has broken, if anything. It must be polled, since a dead GPU sends no signal.
  virtual std::optional<std::string> failure() { return std::nullopt; }
};

class Engine : public FrameEngine, public EngineControl {};

// The products that the controller needs of an engine, besides the frame's own.
class SideProducts {
 public:
  // Adds that side's matrix @ vector to `sums`, unless the engine is lost.
  virtual void add(Side side, std::span<const float> vector, std::span<float> sums) noexcept = 0;

 protected:
  ~SideProducts() = default;
};

}  // namespace aortc
