// Device, and the finding of cameras, on Aravis.
#include <atomic>

#include "transport/genicam/aravis/feature_nodes.hpp"

namespace aortc::genicam {
namespace {

class AravisDevice final : public Device {
 public:
  explicit AravisDevice(ArvDevice* device) : device_(device) {
    if (device == nullptr) throw DeviceError("it could not be opened");
    // Many cameras take a value that is out of range for the nearest that is not.
    arv_device_set_range_check_policy(device, ARV_RANGE_CHECK_POLICY_ENABLE);
#if ARAVIS_HAS_USB
    // By default only one transfer is under way at a time, which is too slow for a wavefront sensor.
    if (ARV_IS_UV_DEVICE(device)) arv_uv_device_set_usb_mode(ARV_UV_DEVICE(device), ARV_UV_USB_MODE_ASYNC);
#endif
    g_signal_connect(device, "control-lost", G_CALLBACK(note_control_lost), this);
  }
  ~AravisDevice() override { close_stream(); }
  AravisDevice(const AravisDevice&) = delete;
  AravisDevice& operator=(const AravisDevice&) = delete;

  bool has(const std::string& feature) override {
    return arv_device_get_feature(device_.get(), feature.c_str()) != nullptr &&
           checked(arv_device_is_feature_available, device_.get(), feature.c_str()) != FALSE;
  }
  std::string get(const std::string& feature) override { return value_of(node(feature)); }
  void set(const std::string& feature, const std::string& value) override { set_value(node(feature), value); }
  std::vector<std::string> choices(const std::string& feature) override { return choices_of(node(feature)); }
  void execute(const std::string& command) override {
    checked(arv_device_execute_command, device_.get(), command.c_str());
  }
  std::vector<Feature> features() override { return features_of(device_.get()); }

  // A GigE Vision camera that another program holds still opens.
  bool is_in_control() override {
    return !control_lost_ && (ARV_IS_GV_DEVICE(device_.get()) == FALSE ||
                              arv_gv_device_is_controller(ARV_GV_DEVICE(device_.get())) != FALSE);
  }

  uint32_t read_register(uint32_t address) override {
    guint32 value = 0;
    checked(arv_device_read_register, device_.get(), address, &value);
    return value;
  }
  void write_register(uint32_t address, uint32_t value) override {
    checked(arv_device_write_register, device_.get(), address, value);
  }

  void open_stream(std::function<void(const Image&)> take) override {
    constexpr int kBuffers = 8;
    const auto payload_bytes = checked(arv_device_get_integer_feature_value, device_.get(), "PayloadSize");
    take_ = std::move(take);
    stream_.reset(checked(arv_device_create_stream, device_.get(), nullptr, nullptr));
    if (!stream_) throw DeviceError("its stream could not be opened");
    for (int at = 0; at < kBuffers; ++at)
      arv_stream_push_buffer(stream_.get(), arv_buffer_new_allocate(static_cast<size_t>(payload_bytes)));
    g_signal_connect(stream_.get(), "new-buffer", G_CALLBACK(take_buffers), this);
    arv_stream_set_emit_signals(stream_.get(), TRUE);
  }

  void close_stream() noexcept override {
    if (stream_) arv_stream_set_emit_signals(stream_.get(), FALSE);
    stream_.reset();
  }

 private:
  ArvGcNode* node(const std::string& feature) {
    ArvGcNode* found = arv_device_get_feature(device_.get(), feature.c_str());
    if (found == nullptr)
      throw DeviceError("found no such feature, expected one that `aortc cameras ADDRESS` lists");
    return found;
  }

  static void note_control_lost(ArvDevice* /*device*/, AravisDevice* self) { self->control_lost_ = true; }

  static void take_buffers(ArvStream* stream, AravisDevice* self) {
    while (ArvBuffer* buffer = arv_stream_try_pop_buffer(stream)) {
      self->take_(image_in(buffer));
      arv_stream_push_buffer(stream, buffer);
    }
  }

  static Image image_in(ArvBuffer* buffer) {
    Image image{.frame = arv_buffer_get_frame_id(buffer)};
    const ArvBufferPayloadType type = arv_buffer_get_payload_type(buffer);
    if (arv_buffer_get_status(buffer) != ARV_BUFFER_STATUS_SUCCESS ||
        (type != ARV_BUFFER_PAYLOAD_TYPE_IMAGE && type != ARV_BUFFER_PAYLOAD_TYPE_EXTENDED_CHUNK_DATA))
      return image;
    size_t bytes = 0;
    const void* pixels = arv_buffer_get_image_data(buffer, &bytes);
    gint padding_bytes = 0;
    arv_buffer_get_image_padding(buffer, &padding_bytes, nullptr);
    image.bytes = {static_cast<const std::byte*>(pixels), bytes};
    image.pixel_code = arv_buffer_get_image_pixel_format(buffer);
    image.width = static_cast<uint32_t>(arv_buffer_get_image_width(buffer));
    image.height = static_cast<uint32_t>(arv_buffer_get_image_height(buffer));
    image.padding_bytes = static_cast<uint32_t>(padding_bytes);
    image.camera_ns = arv_buffer_get_timestamp(buffer);
    return image;
  }

  std::atomic<bool> control_lost_ = false;
  std::function<void(const Image&)> take_;
  Owned<ArvDevice> device_;
  Owned<ArvStream> stream_;
};

Owned<GInetAddress> glib_address(in_addr address) {
  return Owned<GInetAddress>(
      g_inet_address_new_from_bytes(reinterpret_cast<guint8*>(&address), G_SOCKET_FAMILY_IPV4));
}

}  // namespace

std::optional<std::string> genicam_obstacle() { return std::nullopt; }

std::unique_ptr<Device> open_gige_device(in_addr local_address, in_addr camera) {
  const std::lock_guard lock(opening_mutex);
  return std::make_unique<AravisDevice>(
      checked(arv_gv_device_new, glib_address(local_address).get(), glib_address(camera).get()));
}

// Each interface is asked by itself, since that of GigE Vision would broadcast for the id.
std::unique_ptr<Device> open_device_with_id(const std::string& id) {
  const std::lock_guard lock(opening_mutex);
  ArvInterface* interface = id.starts_with("Fake_") ? arv_fake_interface_get_instance() : nullptr;
#if ARAVIS_HAS_USB
  if (interface == nullptr) interface = arv_uv_interface_get_instance();
#endif
  if (interface == nullptr) throw DeviceError("this Aravis was built without USB");
  ArvDevice* device = checked(arv_interface_open_device, interface, id.c_str());
  return device != nullptr ? std::make_unique<AravisDevice>(device) : nullptr;
}

std::vector<FoundCamera> discover_cameras() {
  const std::lock_guard lock(opening_mutex);
  arv_update_device_list();
  std::vector<FoundCamera> cameras;
  for (unsigned at = 0; at < arv_get_n_devices(); ++at) {
    const std::string protocol = text_or_empty(arv_get_device_protocol(at));
    cameras.push_back(
        {text_or_empty(protocol == "GigEVision" ? arv_get_device_address(at) : arv_get_device_id(at)),
         protocol, text_or_empty(arv_get_device_vendor(at)), text_or_empty(arv_get_device_model(at)),
         text_or_empty(arv_get_device_serial_nbr(at))});
  }
  return cameras;
}

}  // namespace aortc::genicam
