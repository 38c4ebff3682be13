// Requests and replies on the control socket, for the daemon and its clients: see docs/messages.md.
// Each is one part of JSON, then the arrays that it refers to as {"array": N}.
#pragma once

#include <memory>
#include <nlohmann/json.hpp>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>
#include <zmq.hpp>

#include "config/settings.hpp"
#include "formats/message.hpp"

namespace aortc {

inline constexpr size_t kMaxRequestJsonBytes = 1 << 20;

// A refused request. Scripts tell refusals apart by their code.
class ControlError : public std::runtime_error {
 public:
  ControlError(std::string_view code, const std::string& message, std::string key = {})
      : std::runtime_error(message), code_(code), key_(std::move(key)) {}

  const std::string& code() const noexcept { return code_; }
  const std::string& key() const noexcept { return key_; }

 private:
  std::string code_, key_;
};

// One part of a multipart message. It is shared so that a matrix can be used in libzmq's buffer, uncopied.
using Part = std::shared_ptr<zmq::message_t>;

// The parts of one waiting message, or none.
std::vector<Part> receive_parts(zmq::socket_t& socket);

struct WireArray {
  MessageHeader header;
  std::span<const std::byte> values;
  Part owner;
};

// These three throw ControlError or InputError.
nlohmann::json parse_json(const zmq::message_t& part);
std::vector<WireArray> parse_arrays(std::span<const Part> parts);
// The value that `json` stands for under this key, as yet unchecked against the key's kind and range.
Value value_from_json(const std::string& key, const nlohmann::json& json, std::span<const WireArray> arrays);
// A finite number, or an Array of them, for an argument that is no key.
Value shape_from_json(const std::string& name, const nlohmann::json& json, std::span<const WireArray> arrays);

// A serialised message, ready to send. JSON text takes far less memory than the tree in Outgoing.
struct SerializedMessage {
  size_t bytes() const;
  // Never waits: false if the socket took nothing.
  bool send(zmq::socket_t& socket, std::span<const std::string> envelope) const;

  std::string text;
  std::vector<Array> arrays;
};

// The size of the arrays that this process has sent and libzmq still holds.
size_t unread_array_bytes();

// A message that is being built: its JSON, and the arrays that the JSON refers to.
struct Outgoing {
  // The JSON that stands for `value`. If it is an array, it joins this message.
  nlohmann::json refer_to(const Value& value);
  SerializedMessage seal() const;

  nlohmann::json json;
  std::vector<Array> arrays;
};

}  // namespace aortc
