#include <optional>
#include <utility>

#include "base/clock.hpp"
#include "base/wake_event.hpp"
#include "transport/shm/frame_waiter.hpp"
#include "transport/shm/lending_policy.hpp"
#include "transport/shm/stream_clock.hpp"
#include "transport/shm/stream_watch.hpp"
#include "transport/shm/stream_window.hpp"

namespace aortc {
namespace shm {
namespace {

// Room for two frames of any stream, so that a kept frame outlives its stream. Pages that are never
// written take no memory.
class FrameBuffers {
 public:
  FrameBuffers() {
    for (auto& buffer : buffers_) buffer = std::make_unique_for_overwrite<std::byte[]>(kMaxFrameBytes);
  }

  // Writes only beyond every earlier frame, so the loop thread may be using them.
  void prefault(size_t bytes) {
    if (bytes <= resident_bytes_) return;
    for (auto& buffer : buffers_) std::memset(buffer.get() + resident_bytes_, 0, bytes - resident_bytes_);
    resident_bytes_ = bytes;
  }

  std::byte* operator[](size_t which) const noexcept { return buffers_[which].get(); }

 private:
  std::array<std::unique_ptr<std::byte[]>, 2> buffers_;
  size_t resident_bytes_ = 0;
};

// Finds the stream, and tells a sleeping loop of each frame on a descriptor that it can wait on.
class SourceStreamHandler final : public StreamHandler {
 public:
  // `wake` is null for a loop that never sleeps.
  SourceStreamHandler(ShmOptions options, FrameBuffers& buffers, WakeEvent* wake, OpenWindow open_window)
      : options_(std::move(options)), buffers_(buffers), wake_(wake), open_window_(std::move(open_window)) {}

  // The GPU's mapping of the stream that the loop has borrowed, or null.
  const StreamWindow* window() const noexcept { return window_.get(); }
  // The loop thread may not log, so it leaves the reason here for the StreamWatch's thread. It must be a
  // literal.
  void note_copying(const char* reason) noexcept {
    unlogged_reason_.store(reason, std::memory_order_relaxed);
  }

  std::unique_ptr<Stream> find() override {
    window_.reset();
    auto stream = Stream::open(options_.file, wake_ != nullptr ? Access::read_and_wait : Access::read);
    if (!stream) return nullptr;
    buffers_.prefault(stream->layout().frame_bytes);
    warned_ = false;
    if (open_window_) map_for_gpu(*stream);
    if (wake_ != nullptr) waiter_.emplace(*stream, options_.period_ns);
    return stream;
  }

  void serve_until(const Stream& stream, int64_t until_ns) override {
    if (const char* reason = unlogged_reason_.exchange(nullptr, std::memory_order_relaxed))
      log_info(options_, std::string(reason) + "; frames are copied for a while");
    if (wake_ == nullptr)
      return std::this_thread::sleep_for(std::chrono::nanoseconds(until_ns - steady_ns()));
    while (waiter_->await_frame(until_ns)) wake_->signal();
    if (waiter_->lacks_semaphore() && !std::exchange(warned_, true)) {
      log_warning(options_,
                  stream.writable()
                      ? "found no free semaphore that its writer posts, expected one; polling instead"
                      : "found it read-only, expected to write to a semaphore; polling instead");
    }
  }

  const char* loss_reason(const Stream& stream) override { return stream.loss_reason(options_.file); }
  void release() override { waiter_.reset(); }

 private:
  void map_for_gpu(const Stream& stream) {
    try {
      window_ = std::make_unique<StreamWindow>(stream, open_window_);
      log_info(options_, "the GPU reads it in place");
    } catch (const std::runtime_error& error) {
      log_info(options_, std::string("its frames are copied: ") + error.what());
    }
  }

  const ShmOptions options_;
  FrameBuffers& buffers_;
  WakeEvent* const wake_;
  const OpenWindow open_window_;
  std::unique_ptr<StreamWindow> window_;
  std::atomic<const char*> unlogged_reason_ = nullptr;
  std::optional<FrameWaiter> waiter_;
  bool warned_ = false;
};

class StreamSource final : public Source {
 public:
  StreamSource(const ShmOptions& options, bool spin, OpenWindow open_window)
      : wake_(spin ? nullptr : std::make_unique<WakeEvent>()),
        handler_(options, buffers_, wake_.get(), std::move(open_window)),
        watch_(options, handler_, StreamWatch::AtStart::log_refusal) {}

  bool receive(Delivery& delivery) noexcept override {
    // The call after a delivery only looks for a newer frame while the first one waits, so it makes no system
    // call.
    const bool may_clear = wake_ && !delivered_;
    delivered_ = read_frame(delivery) || (may_clear && wake_->clear() && read_frame(delivery));
    lent_ = lent_ && delivered_;
    return delivered_;
  }

  // The first call for a frame checks what the engine read. A later one checks the recorder's copy, which may
  // be torn though the engine had a whole frame.
  bool still_whole(uint64_t frame) noexcept override {
    const bool engine_has_read = std::exchange(loan_checked_, true);
    if (is_unchanged(*watch_.borrowed(), frame) && handler_.window()->current()) return true;
    if (!engine_has_read) {
      lending_.note_tear();
      handler_.note_copying("a frame changed while the GPU read it");
    } else if (lending_.note_spoilt_record()) {
      handler_.note_copying("frames are overwritten before the recorder has copied them");
    }
    return false;
  }

  void keep() noexcept override {
    offer_ = {};
    if (std::exchange(spare_in_use_, false)) spare_ ^= 1;
  }

  void prepare(std::span<std::byte> frame_buffer) noexcept override { offer_ = frame_buffer; }
  int wake_fd() const noexcept override { return wake_ ? wake_->descriptor() : -1; }

 private:
  // A writer that touched a frame has either not cleared its flag yet, or has raised the counter before it
  // did. So the flag is read first.
  static bool is_unchanged(const Stream& stream, uint64_t frame) noexcept {
    fence(std::memory_order_acquire);
    Header& header = stream.header();
    return load_shared(header.writing, std::memory_order_acquire) == 0 &&
           load_shared(header.frames) == frame && stream.intact();
  }

  const void* place_on_gpu(uint64_t slice) noexcept {
    return handler_.window() != nullptr && lending_.lends_next() ? handler_.window()->slice(slice) : nullptr;
  }

  bool read_frame(Delivery& delivery) noexcept {
    if (!lent_ && watch_.follow() == PeerChange::attached) {
      last_frame_ = watch_.borrowed()->frames_when_opened();
      lending_ = {};
    }
    const Stream* stream = watch_.borrowed();
    if (stream == nullptr) return false;
    Header& header = stream->header();
    const uint64_t frame = load_shared(header.frames, std::memory_order_acquire);
    if (frame == last_frame_ || load_shared(header.writing, std::memory_order_acquire) != 0) return false;
    const int64_t seen_ns = steady_ns();
    if (!stream->intact()) return false;
    last_frame_ = frame;
    if (frame == 0) return false;  // a writer has reset the counter, and written nothing yet

    const Layout& layout = stream->layout();
    delivery = {.header = whole_array_header(layout.dtype, layout.width, layout.height), .seen_ns = seen_ns};
    delivery.header.frame = frame;
    const uint64_t slice = layout.slices > 1 ? load_shared(header.last_slice) : 0;
    if (slice >= layout.slices) {
      delivery.header.rows = 0;  // malformed, but its counter still counts
      return true;
    }
    const Stamp acquired{load_shared(header.acquired.seconds), load_shared(header.acquired.nanoseconds)};
    delivery.values = {stream->slice(slice), layout.frame_bytes};
    delivery.on_gpu = place_on_gpu(slice);
    lent_ = lent_ || delivery.on_gpu != nullptr;
    loan_checked_ = false;
    if (delivery.on_gpu == nullptr) copy_out(delivery);
    if (is_unchanged(*stream, frame)) {
      delivery.header.time_ns = StreamClock().time_ns_of(acquired);
    } else {
      delivery.form = Delivery::Form::torn;
      delivery.values = {};
    }
    return true;
  }

  void copy_out(Delivery& delivery) noexcept {
    spare_in_use_ = offer_.size() != delivery.values.size();
    std::byte* place = spare_in_use_ ? buffers_[spare_] : offer_.data();
    std::memcpy(place, delivery.values.data(), delivery.values.size());
    delivery.values = {place, delivery.values.size()};
  }

  FrameBuffers buffers_;
  const std::unique_ptr<WakeEvent> wake_;
  std::span<std::byte> offer_;
  size_t spare_ = 0;  // the buffer that holds no kept frame
  bool spare_in_use_ = false;
  bool delivered_ = false;
  bool lent_ = false;  // a frame that the loop may yet read, so the stream must stay
  bool loan_checked_ = false;
  LendingPolicy lending_;
  uint64_t last_frame_ = 0;
  SourceStreamHandler handler_;
  StreamWatch watch_;  // last, as its thread uses the others
};

}  // namespace
}  // namespace shm

std::unique_ptr<Source> make_shm_source(const ShmOptions& options, bool spin, OpenWindow open_window) {
  return std::make_unique<shm::StreamSource>(options, spin, std::move(open_window));
}

}  // namespace aortc
