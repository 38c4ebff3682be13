// FakeCamera, on Aravis's own.
#include <condition_variable>
#include <cstring>
#include <mutex>

#include "transport/genicam/aravis/glib.hpp"
#include "transport/genicam/device/fake_camera.hpp"

namespace aortc::genicam {
namespace {

// Aravis's camera runs by its own clock, and asks for each frame's pixels. Here it is set to ask at once, and
// is kept waiting until there is a frame.
class AravisFakeCamera final : public FakeCamera {
 public:
  AravisFakeCamera(const std::string& address, double lost_packet_share)
      : lost_packet_share_(lost_packet_share), server_(arv_gv_fake_camera_new(address.c_str(), "aortc-sim")) {
    if (arv_gv_fake_camera_is_running(server_) == FALSE) throw DeviceError("found its address in use");
    camera_ = arv_gv_fake_camera_get_fake_camera(server_);
    arv_fake_camera_set_fill_pattern(camera_, fill, this);
    arv_fake_camera_write_register(camera_, ARV_FAKE_CAMERA_REGISTER_ACQUISITION_FRAME_PERIOD_US, 1);
  }

  // Aravis's thread runs on while its object is destroyed, and must not touch that object meanwhile.
  ~AravisFakeCamera() override {
    const std::lock_guard lock(mutex_);
    lose_packets(1);
    stopping_ = true;
  }
  AravisFakeCamera(const AravisFakeCamera&) = delete;
  AravisFakeCamera& operator=(const AravisFakeCamera&) = delete;

  bool is_acquiring() override {
    return arv_fake_camera_get_control_channel_privilege(camera_) != 0 &&
           arv_fake_camera_get_acquisition_status(camera_) != 0;
  }

  void send(std::span<const std::byte> pixels, uint16_t block_id, int64_t time_ns) override {
    {
      const std::lock_guard lock(mutex_);
      pixels_.assign(pixels.begin(), pixels.end());
      block_id_ = block_id;
      time_ns_ = time_ns;
    }
    given_.notify_one();
  }

 private:
  static void fill(ArvBuffer* buffer, void* self, guint32 /*exposure_us*/, guint32 /*gain*/,
                   ArvPixelFormat /*format*/) {
    static_cast<AravisFakeCamera*>(self)->fill_with_next(buffer);
  }

  // The same thread answers the control channel, so the wait is short. A frame cannot be called off after it,
  // but all its packets can be lost.
  void fill_with_next(ArvBuffer* buffer) {
    std::unique_lock lock(mutex_);
    given_.wait_for(lock, std::chrono::milliseconds(10), [&] { return !pixels_.empty(); });
    if (stopping_) return;
    void* place = const_cast<void*>(arv_buffer_get_data(buffer, nullptr));
    const bool fits = pixels_.size() == arv_fake_camera_get_payload(camera_);
    lose_packets(fits ? lost_packet_share_ : 1);
    if (fits) std::memcpy(place, pixels_.data(), pixels_.size());
    arv_buffer_set_frame_id(buffer, block_id_);
    arv_buffer_set_timestamp(buffer, static_cast<guint64>(time_ns_));
    pixels_.clear();
  }

  void lose_packets(double share) { g_object_set(server_, "gvsp-lost-ratio", share, nullptr); }

  const double lost_packet_share_;
  ArvFakeCamera* camera_ = nullptr;
  std::mutex mutex_;
  std::condition_variable given_;
  std::vector<std::byte> pixels_;  // empty once they have left
  bool stopping_ = false;
  uint16_t block_id_ = 0;
  int64_t time_ns_ = 0;
  ArvGvFakeCamera* const server_;
  const Owned<ArvGvFakeCamera> owned_server_{server_};  // It ends its thread, which uses all of the above.
};

}  // namespace

std::unique_ptr<FakeCamera> make_fake_camera(const std::string& address, double lost_packet_share) {
  return std::make_unique<AravisFakeCamera>(address, lost_packet_share);
}

}  // namespace aortc::genicam
