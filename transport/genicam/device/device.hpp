// Device, the interface to a GenICam camera's control. It is implemented by transport/genicam/aravis, or else
// by transport/genicam/without_aravis.
#pragma once

#include <netinet/in.h>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace aortc::genicam {

// The camera has refused something, or did not answer.
struct DeviceError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct DeviceTimeout : DeviceError {
  using DeviceError::DeviceError;
};

struct Feature {
  std::string category, name, value;
  std::string range;  // "10 to 500", or "Off, On"; it may be empty
  bool is_writable = false;
};

struct Image {
  std::span<const std::byte> bytes;  // empty if the frame is not whole
  uint32_t pixel_code = 0, width = 0, height = 0, padding_bytes = 0;
  uint64_t frame = 0;
  uint64_t camera_ns = 0;
};

// One thread at a time may use it. A call can take seconds if the camera is gone, and throws DeviceError.
class Device {
 public:
  virtual ~Device() = default;

  virtual bool has(const std::string& feature) = 0;
  // Values are text, as a user would write them.
  virtual std::string get(const std::string& feature) = 0;
  virtual void set(const std::string& feature, const std::string& value) = 0;
  // The values that an enumeration takes now.
  virtual std::vector<std::string> choices(const std::string& feature) = 0;
  virtual void execute(const std::string& command) = 0;
  // Those that hold a value and are not hidden, in the camera's order.
  virtual std::vector<Feature> features() = 0;
  virtual bool is_in_control() = 0;

  // These are for GigE Vision.
  virtual uint32_t read_register(uint32_t address) = 0;
  virtual void write_register(uint32_t address, uint32_t value) = 0;

  // These are for the other cameras. `take` is called on a thread of the stream's own.
  virtual void open_stream(std::function<void(const Image&)> take) = 0;
  virtual void close_stream() noexcept = 0;
};

struct FoundCamera {
  std::string address;  // as `source.genicam` takes it
  std::string protocol, vendor, model, serial_number;
};

// Why this build can reach no camera, if it cannot. The functions below then throw that.
std::optional<std::string> genicam_obstacle();

// Neither broadcasts. The second returns null if no camera has that id.
std::unique_ptr<Device> open_gige_device(in_addr local_address, in_addr camera);
std::unique_ptr<Device> open_device_with_id(const std::string& id);
// It broadcasts on every interface.
std::vector<FoundCamera> discover_cameras();

}  // namespace aortc::genicam
