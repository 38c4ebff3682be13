#include "transport/genicam/camera_setup.hpp"

#include <arpa/inet.h>
#include <spdlog/fmt/fmt.h>

#include "base/error.hpp"
#include "config/keys.hpp"
#include "transport/genicam/gvsp/pixel_format.hpp"

namespace aortc::genicam {
namespace {

void check_address(const Settings& settings, const std::string& key) {
  const std::string address = settings.text(key);
  const std::optional<in_addr> ipv4 = ipv4_address(address);
  const bool is_one_host = ipv4 && ipv4->s_addr != INADDR_ANY && ntohl(ipv4->s_addr) < INADDR_UNSPEC_GROUP;
  const bool is_like_address = address.find_first_not_of("0123456789.:") == std::string::npos ||
                               address.find("://") != std::string::npos;
  if (is_like_address && !is_one_host) {
    settings.fail(
        key, fmt::format("found {}, expected a camera's IPv4 address, or an id that `aortc cameras` lists",
                         excerpt(address)));
  }
}

void check_pixel_format(const Settings& settings, const CameraSetup& setup) {
  std::vector<std::string_view> fitting;
  for (const gvsp::PixelFormat& format : gvsp::kPixelFormats) {
    if (format.dtype == setup.dtype) fitting.push_back(format.name);
  }
  if (fitting.empty()) {
    settings.fail(
        fmt::format("{}.frame.dtype", parent_of(setup.section)),
        fmt::format("found {}, expected uint8 or uint16 from a GenICam camera", name_of(setup.dtype)));
  }
  const auto given = setup.features.find("PixelFormat");
  if (given == setup.features.end() || std::ranges::count(fitting, given->second) > 0) return;
  settings.fail(setup.section + ".features.PixelFormat",
                fmt::format("found {}, expected {} for frame.dtype {}", excerpt(given->second),
                            fmt::join(fitting, " or "), name_of(setup.dtype)));
}

}  // namespace

std::optional<in_addr> ipv4_address(const std::string& address) {
  in_addr ipv4{};
  return inet_pton(AF_INET, address.c_str(), &ipv4) == 1 ? std::optional(ipv4) : std::nullopt;
}

CameraSetup CameraSetup::read(const Settings& settings, const std::string& section) {
  check_address(settings, section + ".genicam");
  const std::string frame = fmt::format("{}.frame.", parent_of(section));
  CameraSetup setup{.section = section,
                    .address = settings.text(section + ".genicam"),
                    .width = static_cast<uint32_t>(settings.integer(frame + "width")),
                    .height = static_cast<uint32_t>(settings.integer(frame + "height")),
                    .dtype = data_type_named(settings.text(frame + "dtype")).value()};
  const std::string features = section + ".features";
  for (const std::string& key : settings.keys_below(features)) {
    const Value value = settings.value(key);
    const auto* number = std::get_if<double>(&value);
    setup.features[key.substr(features.size() + 1)] =
        number != nullptr ? fmt::to_string(*number) : settings.text(key);
  }
  for (const auto& [name, pixels] : {std::pair{"Width", setup.width}, {"Height", setup.height}}) {
    const std::string& value = setup.features.try_emplace(name, std::to_string(pixels)).first->second;
    if (value != std::to_string(pixels))
      settings.fail(features + "." + name,
                    fmt::format("found {}, expected the frame's {}", excerpt(value), pixels));
  }
  check_pixel_format(settings, setup);
  return setup;
}

}  // namespace aortc::genicam
