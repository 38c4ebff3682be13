// A transport that exists only in the tests: each link is a named queue of float32 messages in this process.
// Unlike a real transport, it takes a lock on the loop thread.
#pragma once

#include <sys/eventfd.h>

#include <condition_variable>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>

#include "base/clock.hpp"
#include "transport/link_kinds.hpp"

namespace aortc::test {

struct QueuedMessage {
  MessageHeader header;
  std::vector<float> values;
};

class MessageQueue {
 public:
  // False if the queue already holds `capacity` messages.
  bool push(QueuedMessage message, size_t capacity = SIZE_MAX) {
    const std::lock_guard lock(mutex_);
    if (messages_.size() >= capacity) return false;
    messages_.push_back(std::move(message));
    eventfd_write(readable_.get(), 1);
    pushed_.notify_one();
    return true;
  }

  // Returns nothing if no message has come within `patience`.
  std::optional<QueuedMessage> pop(std::chrono::seconds patience) {
    std::unique_lock lock(mutex_);
    if (messages_.empty() && patience.count() > 0)
      pushed_.wait_for(lock, patience, [&] { return !messages_.empty(); });
    if (messages_.empty()) return std::nullopt;
    QueuedMessage message = std::move(messages_.front());
    messages_.pop_front();
    eventfd_t one = 0;
    eventfd_read(readable_.get(), &one);
    return message;
  }

  int wake_fd() const { return readable_.get(); }

 private:
  std::mutex mutex_;
  std::condition_variable pushed_;
  std::deque<QueuedMessage> messages_;
  Descriptor readable_{eventfd(0, EFD_NONBLOCK | EFD_SEMAPHORE | EFD_CLOEXEC)};
};

class QueueSource final : public Source {
 public:
  explicit QueueSource(MessageQueue& queue) : queue_(queue) {}

  bool receive(Delivery& delivery) noexcept override {
    auto message = queue_.pop(std::chrono::seconds(0));
    if (!message) return false;
    newest_ = std::move(message->values);
    delivery = {
        .header = message->header, .values = std::as_bytes(std::span(newest_)), .seen_ns = steady_ns()};
    return true;
  }
  void keep() noexcept override { kept_.swap(newest_); }
  int wake_fd() const noexcept override { return queue_.wake_fd(); }

 private:
  MessageQueue& queue_;
  std::vector<float> newest_, kept_;
};

class QueueSink final : public LocalSink {
 public:
  QueueSink(MessageQueue& queue, size_t capacity) : queue_(queue), capacity_(capacity) {}

  bool send(const MessageHeader& header, std::span<const std::byte> values) noexcept override {
    QueuedMessage message{header, std::vector<float>(values.size() / sizeof(float))};
    std::memcpy(message.values.data(), values.data(), values.size());
    return queue_.push(std::move(message), capacity_);
  }

 private:
  MessageQueue& queue_;
  const size_t capacity_;
};

using QueuesByName = std::map<std::string, MessageQueue>;

class QueueLink final : public Link {
 public:
  QueueLink(const LinkSection& section, QueuesByName& queues)
      : key_(section.key + ".queue"),
        name_(section.settings.text(key_)),
        capacity_(section.settings.integer(section.key + ".capacity")),
        queue_(queues[name_]) {}

  std::string key() const override { return key_; }
  std::string address() const override { return "queue://" + name_; }
  std::string describe() const override { return "the queue " + name_ + " of " + std::to_string(capacity_); }
  std::string noun() const override { return "a queue"; }
  bool shareable() const override { return false; }

  std::unique_ptr<Source> open_source(zmq::context_t& /*context*/, bool /*spin*/,
                                      const OpenWindow& /*open_window*/) const override {
    return std::make_unique<QueueSource>(queue_);
  }
  std::unique_ptr<Sink> open_sink(const MessageHeader& /*shape*/) const override {
    return std::make_unique<QueueSink>(queue_, capacity_);
  }

 private:
  const std::string key_, name_;
  const size_t capacity_;
  MessageQueue& queue_;
};

inline constexpr LinkKey kQueueKeys[] = {
    {"queue", "queue", Kind::name, in_every_role("the queue's name")},
    {"queue", "capacity", Kind::integer, in_every_role("the most messages that wait"), in_every_role("1000")},
};

// A fixture: configurations may use the transport while it lives.
struct WithQueueTransport {
  QueuesByName queues;
  const ScopedLinkKind kind{
      {"queue", [this](const LinkSection& section) { return std::make_shared<QueueLink>(section, queues); }},
      kQueueKeys};
};

}  // namespace aortc::test
