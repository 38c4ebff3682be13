// The interfaces between a Camera or a Mirror and its transport. Times are on the
// steady clock.
#pragma once

#include <memory>
#include <span>

#include "client/driver/setup.hpp"

namespace aortc::driver {

class FrameOutput {
 public:
  virtual ~FrameOutput() = default;

  virtual bool takes_slices() const noexcept = 0;
  // The transport's own memory for the next frame, which stays until a send(); or null if it has none to
  // lend.
  virtual std::byte* lend() noexcept { return nullptr; }
  // False if nobody took it. Throws InputError.
  virtual bool send(const MessageHeader& header, std::span<const std::byte> values) = 0;
  // See aortc_camera_wait(). Throws InputError.
  virtual bool wait(int64_t deadline_ns) = 0;
};

class CommandInput {
 public:
  enum class Event { none, command, connected };

  virtual ~CommandInput() = default;

  // Never sleeps. A command has the mirror's format, and its aligned values stay until the next call. Throws
  // InputError for anything else that comes.
  virtual Event poll(Delivery& command) = 0;
  // Call it only after poll() has found nothing. It may return early, and returns false if a signal came.
  virtual bool sleep(int64_t longest_ns) noexcept = 0;
  // Leaves the daemon for a moment, and comes back as a new driver whose mirror has this shape.
  virtual void leave(std::span<const std::byte> shape) noexcept = 0;
  // Sends a report, if the link can carry one now.
  virtual void report(const MessageHeader& /*header*/, std::span<const std::byte> /*shape*/) noexcept {}
};

// These throw InputError.
std::unique_ptr<FrameOutput> open_socket_output(const LinkSetup& setup);
std::unique_ptr<FrameOutput> open_stream_output(const LinkSetup& setup);
std::unique_ptr<CommandInput> open_socket_input(const LinkSetup& setup);
// A stream that has to be created starts with `position`, unless that is empty.
std::unique_ptr<CommandInput> open_stream_input(const LinkSetup& setup, std::span<const std::byte> position);

}  // namespace aortc::driver
