#include "ranks/exchange/orders.hpp"

#include "ranks/world/pause.hpp"

namespace aortc::ranks {
namespace {

std::vector<std::vector<size_t>> shapes_in(const Order& order) {
  std::vector<std::vector<size_t>> shapes;
  for (const Array& array : order.arrays) shapes.push_back(array.shape);
  return shapes;
}

}  // namespace

void OrderLine::send(const Order& order) { send_head(order, shapes_in(order)); }

void OrderLine::send_with_block(Order order, const Array& matrix, const Share& share) {
  auto shapes = shapes_in(order);
  order.json["block"] = {{"array", shapes.size()}};
  shapes.push_back({share.rows.count, share.column_count()});
  send_head(order, shapes);
  read_block(matrix, share, kPieceBytes / sizeof(float),
             [&](std::span<const float> piece) { send_bytes(std::as_bytes(piece)); });
}

void OrderLine::send_head(const Order& order, const std::vector<std::vector<size_t>>& shapes) {
  // CBOR carries any bytes in a text, such as a file name that is not UTF-8.
  const std::vector<uint8_t> head = nlohmann::json::to_cbor({{"order", order.json}, {"shapes", shapes}});
  const uint64_t length = head.size();
  send_bytes(std::as_bytes(std::span(&length, 1)));
  send_bytes(std::as_bytes(std::span(head)));
  for (const Array& array : order.arrays) send_bytes(std::as_bytes(array.values));
}

Order OrderLine::receive() {
  uint64_t length = 0;
  receive_bytes(std::as_writable_bytes(std::span(&length, 1)));
  std::vector<uint8_t> head(length);
  receive_bytes(std::as_writable_bytes(std::span(head)));
  const auto parsed = nlohmann::json::from_cbor(head);
  Order order{.json = parsed.at("order")};
  for (const std::vector<size_t> shape : parsed.at("shapes")) {
    std::vector<float> values(value_count(shape));
    receive_bytes(std::as_writable_bytes(std::span(values)));
    order.arrays.push_back(Array::from(shape, std::move(values)));
  }
  return order;
}

void OrderLine::send_bytes(std::span<const std::byte> bytes) {
  for (size_t done = 0; done < bytes.size(); done += kPieceBytes) {
    const auto piece = bytes.subspan(done, std::min(kPieceBytes, bytes.size() - done));
    copy_values(piece, buffer_.data());
    world_.send(transfer_, peer_, Channel::orders, std::span(buffer_).first(piece.size()));
    await();
  }
}

void OrderLine::receive_bytes(std::span<std::byte> bytes) {
  for (size_t done = 0; done < bytes.size(); done += kPieceBytes) {
    const auto piece = std::span(buffer_).first(std::min(kPieceBytes, bytes.size() - done));
    world_.receive(transfer_, peer_, Channel::orders, piece);
    await();
    copy_values(piece, &bytes[done]);
  }
}

void OrderLine::await() {
  poll_until([&] { return world_.poll(transfer_); },
             [&] {
               keep_waiting_();
               return false;
             });
}

void put_settings(const Settings& settings, Order& order) {
  auto keys = nlohmann::json::array();
  for (const auto& [key, setting] : settings.given())
    keys.push_back(nlohmann::json::array({key, order.refer_to(setting.value), setting.origin}));
  order.json["settings"] = {
      {"file", settings.file().string()}, {"sensors", settings.names("sensors")}, {"keys", std::move(keys)}};
}

Settings settings_in(const Order& order) {
  const nlohmann::json& sent = order.json.at("settings");
  Settings settings(sent.at("file").get<std::string>());
  for (const std::string name : sent.at("sensors")) settings.add_entry("sensors", name);
  for (const nlohmann::json& item : sent.at("keys")) {
    const std::string key = item.at(0);
    const nlohmann::json& value = item.at(1);
    settings.set(key, value.is_object() ? array_in(order, value) : value_from_json(key, value, {}),
                 item.at(2));
  }
  return settings;
}

const Array& array_in(const Order& order, const nlohmann::json& reference) {
  return order.arrays.at(reference.at("array").get<size_t>());
}

}  // namespace aortc::ranks
