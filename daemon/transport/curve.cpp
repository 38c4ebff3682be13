#include "daemon/transport/curve.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <iomanip>
#include <zmq_addon.hpp>

#include "config/error.hpp"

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

Doorkeeper::Doorkeeper(zmq::context_t& context, std::vector<CurveServer> servers)
    : servers_(std::move(servers)), socket_(context, zmq::socket_type::rep) {
  if (servers_.empty()) return;
  socket_.set(zmq::sockopt::linger, 0);
  socket_.set(zmq::sockopt::rcvtimeo, 50);
  socket_.bind("inproc://zeromq.zap.01");
  thread_ = std::thread([this] {
    while (!stopping_) {
      try {
        answer();
      } catch (const zmq::error_t& error) {
        if (error.num() != EINTR) throw;
      }
    }
  });
}

Doorkeeper::~Doorkeeper() {
  stopping_ = true;
  if (thread_.joinable()) thread_.join();
}

// The parts are those of ZeroMQ's authentication protocol, RFC 27.
void Doorkeeper::answer() {
  enum Part : size_t { kVersion, kRequestId, kDomain, kMechanism = 5, kClientKey, kParts };
  std::vector<zmq::message_t> request;
  if (!zmq::recv_multipart(socket_, std::back_inserter(request))) return;

  bool admitted = false;
  if (request.size() == kParts && request[kMechanism].to_string_view() == "CURVE" &&
      request[kClientKey].size() == kKeyBytes) {
    std::array<char, kKeyLetters + 1> client{};
    zmq_z85_encode(client.data(), request[kClientKey].data<uint8_t>(), kKeyBytes);
    admitted = std::ranges::any_of(servers_, [&](const CurveServer& server) {
      // The daemon's own key is always admitted, which lets its service manager ask for a reload.
      return server.domain == request[kDomain].to_string_view() &&
             (server.clients.empty() || std::ranges::count(server.clients, client.data()) > 0 ||
              public_key_of(server.secret_key) == client.data());
    });
  }
  const std::string_view reply[] = {"1.0", request.at(kRequestId).to_string_view(), admitted ? "200" : "400",
                                    "", ""};
  for (const auto part : reply) socket_.send(zmq::buffer(part), zmq::send_flags::sndmore);
  socket_.send(zmq::message_t(), zmq::send_flags::none);
}

}  // namespace aortc
