// A camera, such as one on USB, whose frames come whole from Aravis's stream and on that stream's thread.
#include <array>

#include "base/limits.hpp"
#include "base/wake_event.hpp"
#include "transport/genicam/camera_keeper.hpp"
#include "transport/genicam/camera_sources.hpp"
#include "transport/genicam/gvsp/camera_clock.hpp"
#include "transport/genicam/gvsp/pixel_format.hpp"

namespace aortc::genicam {
namespace {

class WholeFrameSource final : public Source, CameraChannel {
 public:
  explicit WholeFrameSource(const CameraSetup& setup) : keeper_(setup, *this) {}

  bool receive(Delivery& delivery) noexcept override {
    if (!has_news() && !(wake_.clear() && has_news())) return false;
    reading_ = newest_.exchange(reading_, std::memory_order_acq_rel) & ~kUnread;
    delivery = slots_[reading_].delivery;
    delivery.seen_ns = steady_ns();
    return true;
  }

  void keep() noexcept override { std::swap(reading_, kept_); }
  int wake_fd() const noexcept override { return wake_.descriptor(); }
  bool counts_alone() const noexcept override { return true; }
  SourceControl* control() noexcept override { return &keeper_; }

 private:
  struct Slot {
    Delivery delivery;
    // Pages that are never written take no memory.
    std::unique_ptr<std::byte[]> pixels = std::make_unique_for_overwrite<std::byte[]>(kMaxFrameBytes);
  };
  static constexpr unsigned kUnread = 4;

  bool has_news() const noexcept { return (newest_.load(std::memory_order_acquire) & kUnread) != 0; }

  std::string open_stream(Device& device) override {
    device.open_stream([this](const Image& image) { publish(image); });
    return {};
  }
  void close_stream(Device& device) override { device.close_stream(); }
  // Reading a feature throws if the camera is gone.
  bool is_ours(Device& device) override { return !device.get("Width").empty(); }

  void publish(const Image& image) noexcept {
    Slot& slot = slots_[writing_];
    const gvsp::ImageLayout layout{gvsp::pixel_format_coded(image.pixel_code), image.width, image.height,
                                   image.padding_bytes};
    const bool is_usable = layout.is_usable(kMaxFrameBytes);
    slot.delivery = {.header = layout.header()};
    slot.delivery.header.frame = image.frame;
    if (image.bytes.empty() || (is_usable && image.bytes.size() < layout.sent_bytes(layout.height))) {
      slot.delivery.form = Delivery::Form::torn;
    } else if (is_usable) {
      slot.delivery.header.time_ns = clock_.utc_ns_of(image.camera_ns, kSecondNs, utc_ns());
      layout.unpack(image.bytes.data(), 0, layout.height, slot.pixels.get());
      slot.delivery.values = {slot.pixels.get(), layout.frame_bytes()};
    }
    writing_ = newest_.exchange(writing_ | kUnread, std::memory_order_acq_rel) & ~kUnread;
    wake_.signal();
  }

  // Each slot has one of four roles, and changes it only by exchange with another.
  std::array<Slot, 4> slots_;
  unsigned writing_ = 0;
  std::atomic<unsigned> newest_ = 1;
  unsigned reading_ = 2, kept_ = 3;
  gvsp::CameraClock clock_;
  WakeEvent wake_;
  CameraKeeper keeper_;  // last, as its threads use the others
};

}  // namespace

std::unique_ptr<Source> make_whole_frame_source(const CameraSetup& setup) {
  return std::make_unique<WholeFrameSource>(setup);
}

}  // namespace aortc::genicam
