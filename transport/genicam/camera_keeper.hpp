// Takes control of a camera, sets it up and starts it, on a thread of its own. It takes it again whenever it
// is lost.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "transport/common/source_control.hpp"
#include "transport/genicam/feature_writer.hpp"

namespace aortc::genicam {

// What differs between GigE Vision and the other cameras. The methods throw DeviceError.
class CameraChannel {
 public:
  virtual ~CameraChannel() = default;

  // Directs the frames to the loop. Returns what is worth logging of the stream, if anything.
  virtual std::string open_stream(Device& device) = 0;
  virtual void close_stream(Device& device) = 0;
  // Whether the camera still sends to us.
  virtual bool is_ours(Device& device) = 0;
  // Says that frames may be lost for want of room on this host, and the remedy. Empty if there is no news.
  virtual std::string take_buffer_warning(size_t /*frame_bytes*/) { return {}; }
};

class CameraKeeper final : public SourceControl {
 public:
  CameraKeeper(CameraSetup setup, CameraChannel& channel) : channel_(channel), wanted_(std::move(setup)) {}
  ~CameraKeeper() override;
  CameraKeeper(const CameraKeeper&) = delete;
  CameraKeeper& operator=(const CameraKeeper&) = delete;

  void start(Announce announce) override;
  void try_settings(const Settings& settings) override;
  void follow_settings(const Settings& settings) override;

 private:
  void run();
  void tend();
  CameraSetup wanted() const;
  void want(CameraSetup setup);
  void apply(const CameraSetup& setup);
  void start_stream(const CameraSetup& setup);
  void stop_stream();
  void tell(bool is_problem, std::string_view cause, const std::string& text);

  CameraChannel& channel_;
  Announce announce_;

  mutable std::mutex wanted_mutex_;
  std::condition_variable wake_;
  CameraSetup wanted_;
  bool wanted_is_new_ = false, stopping_ = false;

  std::mutex device_mutex_;  // guards the four below; it is taken before the other
  std::unique_ptr<Device> device_;
  FeatureWriter writer_;
  std::optional<CameraSetup> applied_;  // empty while the camera does not stream
  std::string last_notice_;

  std::thread thread_;
};

}  // namespace aortc::genicam
