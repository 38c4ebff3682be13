#pragma once

#include <atomic>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "config/message.hpp"
#include "config/schema.hpp"

namespace aortc {

// One frame's values of a vector, which the loop copies out only when the telemetry thread has asked.
class Snapshot {
 public:
  void ask() noexcept {
    Stage idle = Stage::idle;
    stage_.compare_exchange_strong(idle, Stage::asked);
  }

  // Loop thread. The header is the command's.
  void offer(MessageHeader header, std::span<const float> values) noexcept {
    if (stage_.load(std::memory_order_acquire) != Stage::asked || values.empty()) return;
    header.dtype = DataType::float32;
    header.width = static_cast<uint32_t>(values.size());
    header.height = header.rows = 1;
    std::memcpy(message_.get(), &header, sizeof header);
    std::memcpy(message_.get() + sizeof header, values.data(), values.size_bytes());
    bytes_ = sizeof header + values.size_bytes();
    stage_.store(Stage::taken, std::memory_order_release);  // publishes the message
  }

  // The whole message, once the loop has answered.
  std::optional<std::string> collect() {
    if (stage_.load() != Stage::taken) return std::nullopt;
    std::string message(message_.get(), bytes_);
    stage_.store(Stage::idle);
    return message;
  }

 private:
  enum class Stage { idle, asked, taken };
  std::atomic<Stage> stage_{Stage::idle};
  // Pages that are never written take no memory.
  std::unique_ptr<char[]> message_ =
      std::make_unique_for_overwrite<char[]>(sizeof(MessageHeader) + kMaxSlopes * sizeof(float));
  size_t bytes_ = 0;
};

}  // namespace aortc
