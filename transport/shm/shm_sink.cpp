#include <poll.h>

#include <algorithm>
#include <utility>

#include "base/clock.hpp"
#include "base/wake_event.hpp"
#include "transport/shm/driver_watch.hpp"
#include "transport/shm/held_values.hpp"
#include "transport/shm/stream_watch.hpp"
#include "transport/shm/stream_write.hpp"
#include "transport/shm/unnamed_stream.hpp"

namespace aortc {
namespace shm {
namespace {

// Finds a stream that fits, or creates an unnamed one and publishes it after the first write.
class SinkStreamHandler final : public StreamHandler {
 public:
  SinkStreamHandler(ShmOptions options, const MessageHeader& shape, WakeEvent& first_write,
                    DriverWatch& driver)
      : options_(std::move(options)), shape_(shape), first_write_(first_write), driver_(driver) {}

  std::unique_ptr<Stream> find() override {
    auto stream = open_or_create();
    has_made_stream_ = unnamed_ != nullptr;
    if (stream) driver_.begin(*stream);
    return stream;
  }

  void serve_until(const Stream& stream, int64_t until_ns) override {
    pollfd wake{first_write_.descriptor(), POLLIN, 0};
    poll(&wake, 1, static_cast<int>(std::max<int64_t>(until_ns - steady_ns(), 0) / kMillisecondNs));
    first_write_.clear();
    if (!unnamed_) driver_.look(stream);
    if (!unnamed_ || load_shared(stream.header().frames, std::memory_order_acquire) == 0) return;
    try {
      if (unnamed_->publish()) unnamed_.reset();
    } catch (const Unusable& refusal) {
      unpublishable_ = refusal.what();
    }
  }

  const char* loss_reason(const Stream& stream) override {
    if (!unnamed_) return stream.loss_reason(options_.file);
    return unpublishable_.empty() ? unnamed_->loss_reason() : "not created";
  }

  void release() override { unnamed_.reset(); }

  // For the loop thread, while it has borrowed the stream: whether we made that stream.
  bool has_made_stream() const noexcept { return has_made_stream_; }

 private:
  std::unique_ptr<Stream> open_or_create() {
    if (auto stream = Stream::open(options_.file, Access::write)) {
      check_fits_commands(stream->layout(), shape_);
      return stream;
    }
    if (!options_.create) return nullptr;
    if (!unpublishable_.empty()) throw Unusable(unpublishable_);
    auto unnamed = std::make_unique<UnnamedStream>(options_.file);
    auto stream = unnamed->make(shape_);
    unnamed_ = std::move(unnamed);
    return stream;
  }

  const ShmOptions options_;
  const MessageHeader shape_;
  WakeEvent& first_write_;
  DriverWatch& driver_;
  std::unique_ptr<UnnamedStream> unnamed_;
  bool has_made_stream_ = false;
  std::string unpublishable_;  // why publishing failed; a retry would attach and detach the mirror
};

class StreamSink final : public Sink {
 public:
  StreamSink(const ShmOptions& options, const MessageHeader& shape)
      : held_(size_t{shape.width} * shape.height * value_bytes(shape.dtype)),
        driver_(options),
        handler_(options, shape, first_write_, driver_),
        watch_(options, handler_, StreamWatch::AtStart::throw_refusal) {}

  bool send(const MessageHeader& message, std::span<const std::byte> values) noexcept override {
    const Stream* stream = watch_.borrowed();
    if (stream == nullptr || values.size() != stream->layout().frame_bytes || !stream->intact()) return false;
    if (!driver_.is_ready(*stream)) return false;
    write(*stream, values, message.time_ns);
    if (ReadReceipt* receipt = driver_.receipt()) receipt->note_write();
    return stream->intact();
  }

  // No driver can claim a stream of our making until it has a name, which it gets with its first values.
  bool awaits_first_values() noexcept override {
    const Stream* stream = watch_.borrowed();
    return stream != nullptr && handler_.has_made_stream() && driver_.awaits_driver() && stream->intact() &&
           load_shared(stream->header().frames) == 0;
  }

  void show_first_values(std::span<const std::byte> values) noexcept override {
    if (awaits_first_values()) write(*watch_.borrowed(), values, 0);
  }

  bool holds_one_command() const noexcept override { return true; }

  bool may_overwrite_unread() noexcept override {
    const Stream* stream = driven_stream();
    return stream != nullptr && !driver_.receipt()->has_finished_reading(*stream);
  }

  bool confirm_read(bool may_repeat) noexcept override {
    const Stream* stream = driven_stream();
    return stream != nullptr && driver_.receipt()->confirm(*stream, may_repeat, steady_ns());
  }

  // A stream is announced only once its values have been read, so a write in progress delays `attached`.
  PeerChange poll_peer() noexcept override {
    const bool stream_left = watch_.follow() == PeerChange::detached;
    if (driver_.follow() || stream_left) {
      held_.forget();
      return std::exchange(announced_, false) ? PeerChange::detached : PeerChange::none;
    }
    if (const Stream* stream = driven_stream()) driver_.receipt()->confirm_ahead(*stream);
    if (announced_ || watch_.borrowed() == nullptr || driver_.awaits_driver()) return PeerChange::none;
    announced_ = held_.try_copy(*watch_.borrowed(), steady_ns());
    return announced_ ? PeerChange::attached : PeerChange::none;
  }

  std::span<const std::byte> held_values() noexcept override { return held_.values(); }

 private:
  void write(const Stream& stream, std::span<const std::byte> values, int64_t time_ns) noexcept {
    begin_write(stream);
    std::memcpy(stream.slice(0), values.data(), values.size());
    const uint64_t frame = load_shared(stream.header().frames) + 1;
    finish_write(stream, {.frame = frame, .time_ns = time_ns, .writer_pid = pid_});
    if (frame == 1) first_write_.signal();
  }

  // Null unless there is a stream, and its driver is known.
  const Stream* driven_stream() noexcept {
    const Stream* stream = watch_.borrowed();
    return announced_ && driver_.receipt() != nullptr && stream != nullptr && stream->intact() ? stream
                                                                                               : nullptr;
  }

  const int32_t pid_ = getpid();
  HeldValues held_;
  bool announced_ = false;
  WakeEvent first_write_;
  DriverWatch driver_;
  SinkStreamHandler handler_;
  StreamWatch watch_;  // last, as its thread uses the others
};

}  // namespace
}  // namespace shm

std::unique_ptr<Sink> make_shm_sink(const ShmOptions& options, const MessageHeader& shape) {
  return std::make_unique<shm::StreamSink>(options, shape);
}

}  // namespace aortc
