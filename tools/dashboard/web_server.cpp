#include "tools/dashboard/web_server.hpp"

#include <microhttpd.h>
#include <netdb.h>
#include <spdlog/fmt/fmt.h>

#include <cstring>
#include <utility>

#include "base/error.hpp"

namespace aortc::dashboard {
namespace {

constexpr unsigned kMostConnections = 512, kIdleSeconds = 20;

// The page can load and run nothing but what this server has built in.
constexpr std::pair<const char*, const char*> kHeaders[] = {
    {"Content-Security-Policy", "default-src 'self'; img-src 'self' data:"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cache-Control", "no-store"},
    {"Allow", "GET, HEAD"}};

std::pair<unsigned, Document> outcome_of(const WebServer::Site& site, const char* host, bool reads,
                                         const char* path) {
  // A request without a Host header is allowed: browsers always send one, so it cannot be DNS rebinding.
  if (host != nullptr && !site.names.include(host))
    return {MHD_HTTP_FORBIDDEN,
            {"text/plain", "unknown host name: use the IP address, or name it with --host\n"}};
  if (!reads) return {MHD_HTTP_METHOD_NOT_ALLOWED, {"text/plain", "read-only\n"}};
  try {
    if (auto document = site.document_at(path)) return {MHD_HTTP_OK, std::move(*document)};
    return {MHD_HTTP_NOT_FOUND, {"text/plain", "not found\n"}};
  } catch (const std::exception& error) {
    return {MHD_HTTP_INTERNAL_SERVER_ERROR, {"text/plain", printable(error.what()) + "\n"}};
  }
}

MHD_Result answer(void* site, MHD_Connection* connection, const char* path, const char* method,
                  const char* /*version*/, const char* /*upload*/, size_t* upload_bytes, void** seen) {
  const bool reads = std::strcmp(method, "GET") == 0 || std::strcmp(method, "HEAD") == 0;
  // An answer to the first call, which has only the headers, would close the connection.
  if (reads && std::exchange(*seen, site) == nullptr) return MHD_YES;
  if (*upload_bytes > 0) return MHD_NO;
  const char* host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
  auto [status, document] = outcome_of(*static_cast<const WebServer::Site*>(site), host, reads, path);
  MHD_Response* response =
      MHD_create_response_from_buffer(document.body.size(), document.body.data(), MHD_RESPMEM_MUST_COPY);
  if (response == nullptr) return MHD_NO;
  MHD_add_response_header(response, "Content-Type", document.type.c_str());
  for (const auto& [name, value] : kHeaders) MHD_add_response_header(response, name, value);
  const MHD_Result result = MHD_queue_response(connection, status, response);
  MHD_destroy_response(response);
  return result;
}

}  // namespace

WebServer::WebServer(const std::string& address, uint16_t port, Site site)
    : site_(std::move(site)), daemon_(nullptr, MHD_stop_daemon) {
  const addrinfo wanted{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(address.c_str(), std::to_string(port).c_str(), &wanted, &found) != 0)
    throw InputError(
        "--listen", "",
        fmt::format("found {}, expected an IP address, such as 127.0.0.1 or 0.0.0.0", excerpt(address)));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> place(found, freeaddrinfo);
  const bool is_v6 = place->ai_family == AF_INET6;
  const std::string host = is_v6 ? "[" + address + "]" : address;
  daemon_.reset(MHD_start_daemon(MHD_USE_EPOLL | (is_v6 ? MHD_USE_IPv6 : 0), port, nullptr, nullptr, answer,
                                 &site_, MHD_OPTION_SOCK_ADDR, place->ai_addr, MHD_OPTION_CONNECTION_LIMIT,
                                 kMostConnections, MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds,
                                 MHD_OPTION_END));
  if (!daemon_)
    throw std::runtime_error(fmt::format(
        "cannot listen on {}:{}: is the port free, and the address this machine's? See --port and --listen",
        host, port));
  url_ =
      fmt::format("http://{}:{}/", host, MHD_get_daemon_info(daemon_.get(), MHD_DAEMON_INFO_BIND_PORT)->port);
}

int WebServer::wake_fd() const {
  return MHD_get_daemon_info(daemon_.get(), MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

std::chrono::milliseconds WebServer::serve() {
  MHD_run(daemon_.get());
  MHD_UNSIGNED_LONG_LONG timeout_ms = 0;
  return MHD_get_timeout(daemon_.get(), &timeout_ms) == MHD_YES ? std::chrono::milliseconds(timeout_ms)
                                                                : std::chrono::milliseconds::max();
}

}  // namespace aortc::dashboard
