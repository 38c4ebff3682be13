#include "transport/socket/curve.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <iomanip>

#include "base/error.hpp"

namespace aortc {
namespace {

constexpr size_t kKeyBytes = 32;
constexpr size_t kKeyLetters = 40;

}  // namespace

bool is_key(const std::string& text) {
  std::array<uint8_t, kKeyBytes> bytes{};
  return text.size() == kKeyLetters && text.find('\0') == std::string::npos &&
         zmq_z85_decode(bytes.data(), text.c_str()) != nullptr;
}

std::string read_key_file(const std::filesystem::path& file) {
  std::error_code ignored;
  std::ifstream stream;
  if (std::filesystem::is_regular_file(file, ignored)) stream.open(file);
  if (!stream.is_open())
    throw InputError(file.string(), "", "found no readable file, expected a key from aortc keygen");
  std::string key;
  stream >> std::setw(kKeyLetters + 1) >> key;
  if (!is_key(key))
    throw InputError(file.string(), "", "found no key, expected the 40 characters that aortc keygen writes");
  return key;
}

std::string new_secret_key() {
  std::array<char, kKeyLetters + 1> public_key{};
  std::array<char, kKeyLetters + 1> secret_key{};
  if (zmq_curve_keypair(public_key.data(), secret_key.data()) != 0) throw zmq::error_t();
  return secret_key.data();
}

std::string public_key_of(const std::string& secret_key) {
  std::array<char, kKeyLetters + 1> key{};
  if (zmq_curve_public(key.data(), secret_key.c_str()) != 0) throw zmq::error_t();
  return key.data();
}

std::optional<CurveServer> CurveServer::from(const Settings& settings, const std::string& section) {
  const std::string key = section + ".curve";
  if (!settings.has(key)) return std::nullopt;
  CurveServer server{.domain = section};
  const std::string file = settings.text(key + ".key");
  try {
    server.secret_key = read_key_file(file);
  } catch (const InputError& error) {
    settings.fail(key + ".key", error.what());
  }
  server.public_key = public_key_of(server.secret_key);
  if (settings.has(key + ".clients")) server.clients = settings.texts(key + ".clients");
  for (const std::string& client : server.clients) {
    if (!is_key(client))
      settings.fail(key + ".clients", "found " + client + ", expected a public key of 40 characters");
  }
  return server;
}

void CurveServer::apply(zmq::socket_t& socket) const {
  socket.set(zmq::sockopt::curve_server, true);
  socket.set(zmq::sockopt::curve_secretkey, secret_key);
  socket.set(zmq::sockopt::zap_domain, domain);
}

bool CurveServer::admits(std::string_view client_key) const {
  if (client_key.size() != kKeyBytes) return false;
  std::array<char, kKeyLetters + 1> client{};
  zmq_z85_encode(client.data(), reinterpret_cast<const uint8_t*>(client_key.data()), kKeyBytes);
  // The daemon's own key is always admitted, which lets its service manager ask for a reload.
  return clients.empty() || std::ranges::count(clients, client.data()) > 0 || public_key == client.data();
}

}  // namespace aortc
