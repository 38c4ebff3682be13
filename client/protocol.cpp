#include "client/protocol.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "base/disk_array.hpp"
#include "base/error.hpp"
#include "config/keys.hpp"
#include "config/validate.hpp"
#include "transport/socket/counted_message.hpp"

namespace aortc {
namespace {

constexpr std::string_view kOrigin = "request";

[[noreturn]] void refuse_array(size_t number, std::string_view problem) {
  throw ControlError("bad_request", fmt::format("array {}: {}", number, problem));
}

Array array_from_wire(const Target& target, const WireArray& wire) {
  const size_t count = size_t{wire.header.width} * wire.header.height;
  std::vector<size_t> shape{wire.header.height, wire.header.width};
  if (wire.header.height == 1) shape.erase(shape.begin());
  if (wire.header.dtype == DataType::float32 &&
      std::bit_cast<uintptr_t>(wire.values.data()) % alignof(float) == 0) {
    return {std::move(shape), {reinterpret_cast<const float*>(wire.values.data()), count}, wire.owner};
  }
  std::vector<float> values(count);
  with_value_type(wire.header.dtype, [&](auto value) {
    for (size_t at = 0; at < count; ++at) {
      std::memcpy(&value, &wire.values[at * sizeof value], sizeof value);
      const auto number = static_cast<double>(value);
      if (std::abs(number) > std::numeric_limits<float>::max()) {
        target.refuse(fmt::format("{} at index {}", number, index_text(shape, at)));
      }
      values[at] = to_float32(number, target.spec.rounding);
    }
  });
  return Array::from(std::move(shape), std::move(values));
}

bool holds_only(const nlohmann::json& list, bool (nlohmann::json::*test)() const noexcept) {
  return list.is_array() &&
         std::ranges::all_of(list, [&](const nlohmann::json& item) { return (item.*test)(); });
}

Array array_from_rows(const Target& target, const nlohmann::json& rows) {
  std::vector<double> numbers;
  for (const auto& row : rows) {
    if (!holds_only(row, &nlohmann::json::is_number) || row.size() != rows.front().size()) {
      target.refuse("a list that is neither numbers nor rows of equal length");
    }
    for (const auto& number : row) numbers.push_back(number.get<double>());
  }
  return rounded_array(target, {rows.size(), rows.front().size()}, numbers);
}

// Applies the shape given in the JSON, because a message header can describe only two axes.
void reshape(const Target& target, const nlohmann::json& shape, Array& array) {
  constexpr size_t kMostAxes = 8;
  double values = 0;
  if (holds_only(shape, &nlohmann::json::is_number_unsigned) && !shape.empty() && shape.size() <= kMostAxes) {
    values = 1;
    for (const auto& length : shape) values *= length.get<double>();
  }
  if (values == 0 || values != static_cast<double>(array.values.size())) {
    throw InputError(kOrigin, target.key,
                     fmt::format("found shape {}, expected axes that hold the {} values sent",
                                 excerpt(shape.dump()), array.values.size()));
  }
  array.shape = shape.get<std::vector<size_t>>();
}

// Writes 20 rather than 20.0, which clients could not use as a size.
nlohmann::json plain_number(double number) {
  if (number == std::floor(number) && std::abs(number) < 1e15) return static_cast<int64_t>(number);
  return number;
}

Value value_for(const Target& target, const nlohmann::json& json, std::span<const WireArray> arrays) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number()) return json.get<double>();
  if (json.is_string()) {
    const auto text = json.get<std::string>();
    if ((target.spec.kind != Kind::array && target.spec.kind != Kind::box_table) ||
        says_none(target.spec, text))
      return text;
    throw InputError(kOrigin, target.key,
                     "found text, expected the values themselves: the client reads files, not the daemon");
  }
  if (holds_only(json, &nlohmann::json::is_number)) return json.get<std::vector<double>>();
  if (holds_only(json, &nlohmann::json::is_string)) return json.get<std::vector<std::string>>();
  if (json.is_array()) return array_from_rows(target, json);
  const auto number = json.find("array");
  if (number == json.end() || !number->is_number_unsigned() || number->get<uint64_t>() >= arrays.size()) {
    throw InputError(
        kOrigin, target.key,
        fmt::format("found no value, expected one, or {{\"array\": N}} with N under {}", arrays.size()));
  }
  Array array = array_from_wire(target, arrays[number->get<size_t>()]);
  if (const auto shape = json.find("shape"); shape != json.end()) reshape(target, *shape, array);
  return array;
}

std::atomic<size_t> counted_bytes = 0;

}  // namespace

size_t unread_array_bytes() { return counted_bytes; }

std::vector<Part> receive_parts(zmq::socket_t& socket) {
  std::vector<Part> parts;
  do {
    auto part = std::make_shared<zmq::message_t>();
    if (zmq_msg_recv(part->handle(), socket.handle(), ZMQ_DONTWAIT) < 0) break;
    parts.push_back(std::move(part));
  } while (parts.back()->more());
  return parts;
}

nlohmann::json parse_json(const zmq::message_t& part) {
  using Parsed = nlohmann::json::parse_event_t;
  std::vector<std::set<std::string>> names;  // in each object that is open
  const auto check = [&](int depth, Parsed event, nlohmann::json& value) {
    if (event == Parsed::object_start) names.emplace_back();
    if (event == Parsed::object_end) names.pop_back();
    if (event == Parsed::key && !names.back().insert(value.get<std::string>()).second) {
      throw ControlError("bad_request",
                         fmt::format("found {} twice, expected it once", excerpt(value.get<std::string>())));
    }
    constexpr int kDeepest = 8;  // copying and printing JSON recurse
    if (depth > kDeepest)
      throw ControlError("bad_request", fmt::format("found JSON over {} levels deep", kDeepest));
    return true;
  };
  try {
    return nlohmann::json::parse(part.to_string_view(), check);
  } catch (const nlohmann::json::exception& error) {
    constexpr size_t kLongestReason = 200;  // the parser's message quotes the whole token
    throw ControlError(
        "bad_request",
        "found no valid JSON: " + printable(std::string_view(error.what()).substr(0, kLongestReason)));
  }
}

std::vector<WireArray> parse_arrays(std::span<const Part> parts) {
  std::vector<WireArray> arrays;
  for (size_t at = 0; at < parts.size(); ++at) {
    WireArray array{.owner = parts[at]};
    MessageHeader& header = array.header;
    if (array.owner->size() < sizeof header)
      refuse_array(arrays.size(), "found under 64 bytes, expected a header");
    std::memcpy(&header, array.owner->data(), sizeof header);
    const bool values_follow = array.owner->size() == sizeof header && at + 1 < parts.size();
    if (values_follow) array.owner = parts[++at];
    array.values = std::span(array.owner->data<std::byte>(), array.owner->size())
                       .subspan(values_follow ? 0 : sizeof header);

    const size_t size = value_bytes(header.dtype);
    if (header.magic != kMagic || size == 0 || header.first_row != 0 || header.rows != header.height) {
      refuse_array(arrays.size(),
                   "expected a header with AOR1, a known dtype, first_row 0 and rows equal to height");
    }
    const size_t count = size_t{header.width} * header.height;
    if (count == 0 || array.values.size() % size != 0 || array.values.size() / size != count) {
      refuse_array(arrays.size(),
                   fmt::format("found {} bytes, expected {} x {} values of {}", array.values.size(),
                               header.width, header.height, name_of(header.dtype)));
    }
    arrays.push_back(std::move(array));
  }
  return arrays;
}

Value value_from_json(const std::string& key, const nlohmann::json& json, std::span<const WireArray> arrays) {
  const KeySpec* spec = find_key(key);
  if (spec == nullptr) throw InputError(kOrigin, key, why_not_a_key(key));
  return value_for({*spec, key, kOrigin}, json, arrays);
}

Value shape_from_json(const std::string& name, const nlohmann::json& json,
                      std::span<const WireArray> arrays) {
  static constexpr KeySpec kShape = with_unused_cells({.kind = Kind::array});
  const Target target{kShape, name, kOrigin};
  return validated(target, value_for(target, json, arrays));
}

nlohmann::json Outgoing::refer_to(const Value& value) {
  return std::visit(
      [&]<class Held>(const Held& held) -> nlohmann::json {
        if constexpr (std::is_same_v<Held, Array>) {
          arrays.push_back(held);
          return {{"array", arrays.size() - 1}, {"shape", held.shape}};
        } else if constexpr (std::is_same_v<Held, double>) {
          return plain_number(held);
        } else if constexpr (std::is_same_v<Held, std::vector<double>>) {
          auto list = nlohmann::json::array();
          for (const double number : held) list.push_back(plain_number(number));
          return list;
        } else {
          return held;
        }
      },
      value);
}

SerializedMessage Outgoing::seal() const {
  return {json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace), arrays};
}

size_t SerializedMessage::bytes() const {
  size_t total = text.size();
  for (const Array& array : arrays) total += array.values.size_bytes();
  return total;
}

bool SerializedMessage::send(zmq::socket_t& socket, std::span<const std::string> envelope) const {
  std::vector<zmq::message_t> parts;
  for (const std::string& address : envelope) parts.emplace_back(address);
  parts.emplace_back(text);
  for (const Array& array : arrays) {
    const PageRelease pages(array);
    // Leading axes of length 1, as FITS files often have, fold into the height.
    const size_t width = array.shape.back();
    const auto header = whole_array_header(DataType::float32, static_cast<uint32_t>(width),
                                           static_cast<uint32_t>(array.values.size() / width));
    parts.push_back(
        counted_message<counted_bytes>(std::as_bytes(std::span(&header, 1)), std::as_bytes(array.values)));
  }
  for (zmq::message_t& part : parts) {
    const int more = &part != &parts.back() ? ZMQ_SNDMORE : 0;
    if (zmq_msg_send(part.handle(), socket.handle(), ZMQ_DONTWAIT | more) < 0) return false;
  }
  return true;
}

}  // namespace aortc
