#include "tools/dashboard/web_server.hpp"

#include <microhttpd.h>
#include <netdb.h>
#include <spdlog/fmt/fmt.h>

#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace aortc::dashboard {
namespace {

constexpr unsigned kMostConnections = 512, kIdleSeconds = 20;
constexpr size_t kLargestBodyBytes = 1024;

// The page can load and run nothing but what this server has built in.
constexpr std::string_view kContentPolicy = "default-src 'self'; img-src 'self' data:; form-action 'none'";
constexpr std::pair<const char*, const char*> kHeaders[] = {
    {"X-Content-Type-Options", "nosniff"}, {"Cache-Control", "no-store"}, {"Referrer-Policy", "same-origin"}};

struct Answer {
  unsigned status;
  Document document;
};

Answer plain_answer(unsigned status, std::string_view text) {
  return {status, {"text/plain", printable(text) + "\n"}};
}

std::optional<std::string_view> header_of(MHD_Connection* connection, const char* name) {
  const char* value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
  return value != nullptr ? std::optional<std::string_view>(value) : std::nullopt;
}

// A browser names the page behind each POST in Origin. With https, a proxy has passed the request on.
bool is_from_own_page(MHD_Connection* connection) {
  const auto host = header_of(connection, "Host"), origin = header_of(connection, "Origin");
  return host && (origin == fmt::format("http://{}", *host) || origin == fmt::format("https://{}", *host));
}

bool has_token(MHD_Connection* connection, const Token& token) {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string_view given = header_of(connection, "Authorization").value_or("");
  return given.starts_with(kScheme) && token.matches(given.substr(kScheme.size()));
}

// Judges a request by its headers, before any of its body is read.
std::optional<Answer> refusal_of(const WebServer::Site& site, MHD_Connection* connection,
                                 std::string_view method) {
  // A request without a Host header may read: browsers always send one, so it cannot be DNS rebinding.
  if (const auto host = header_of(connection, "Host"); host && !site.names.include(*host))
    return plain_answer(MHD_HTTP_FORBIDDEN, "unknown host name: use the IP address, or name it with --host");
  if (method == "GET" || method == "HEAD") return std::nullopt;
  if (!site.control) return plain_answer(MHD_HTTP_METHOD_NOT_ALLOWED, "read-only");
  if (method != "POST") return plain_answer(MHD_HTTP_METHOD_NOT_ALLOWED, "expected GET, HEAD or POST");
  if (!is_from_own_page(connection))
    return plain_answer(MHD_HTTP_FORBIDDEN, "orders are taken only from the dashboard's own page");
  if (!has_token(connection, site.control->token))
    return plain_answer(MHD_HTTP_UNAUTHORIZED, "expected the token that this dashboard printed at its start");
  if (parse_number(header_of(connection, "Content-Length").value_or("0")) > double{kLargestBodyBytes})
    return plain_answer(MHD_HTTP_CONTENT_TOO_LARGE,
                        fmt::format("expected at most {} bytes", kLargestBodyBytes));
  return std::nullopt;
}

Answer answer_to(const WebServer::Site& site, bool posts, const char* path, const std::string& body) {
  try {
    auto document = posts ? site.control->post(path, body) : site.document_at(path);
    return document ? Answer{MHD_HTTP_OK, std::move(*document)}
                    : plain_answer(MHD_HTTP_NOT_FOUND, "not found");
  } catch (const InputError& error) {
    return plain_answer(MHD_HTTP_BAD_REQUEST, error.what());
  } catch (const std::exception& error) {
    return plain_answer(MHD_HTTP_INTERNAL_SERVER_ERROR, error.what());
  }
}

MHD_Result respond(const WebServer::Site& site, MHD_Connection* connection, Answer answer) {
  std::string& body = answer.document.body;
  MHD_Response* response = MHD_create_response_from_buffer(body.size(), body.data(), MHD_RESPMEM_MUST_COPY);
  if (response == nullptr) return MHD_NO;
  const auto add = [&](const char* name, const std::string& value) {
    MHD_add_response_header(response, name, value.c_str());
  };
  add("Content-Type", answer.document.type);
  for (const auto& [name, value] : kHeaders) add(name, value);
  add("Allow", site.control ? "GET, HEAD, POST" : "GET, HEAD");
  // Another page could trick an operator into clicking on a frame. A read-only page may be part of a wall
  // display.
  add("Content-Security-Policy",
      std::string(kContentPolicy) + (site.control ? "; frame-ancestors 'none'" : ""));
  if (answer.status == MHD_HTTP_UNAUTHORIZED) add("WWW-Authenticate", "Bearer");
  const MHD_Result result = MHD_queue_response(connection, answer.status, response);
  MHD_destroy_response(response);
  return result;
}

// libmicrohttpd calls this with the headers, then with each piece of the body, and then once more. An answer
// to the first call closes the connection.
MHD_Result handle_request(void* site_pointer, MHD_Connection* connection, const char* path,
                          const char* method, const char* /*version*/, const char* upload,
                          size_t* upload_bytes, void** state) {
  const auto& site = *static_cast<const WebServer::Site*>(site_pointer);
  if (*state == nullptr) {
    if (auto refusal = refusal_of(site, connection, method))
      return respond(site, connection, std::move(*refusal));
    *state = std::make_unique<std::string>().release();
    return MHD_YES;
  }
  std::string& body = *static_cast<std::string*>(*state);
  const bool posts = std::string_view(method) == "POST";
  if (*upload_bytes == 0) return respond(site, connection, answer_to(site, posts, path, body));
  if (!posts || body.size() + *upload_bytes > kLargestBodyBytes) return MHD_NO;
  body.append(upload, std::exchange(*upload_bytes, 0));
  return MHD_YES;
}

void free_body(void* /*unused*/, MHD_Connection* /*connection*/, void** state,
               MHD_RequestTerminationCode /*why*/) {
  const std::unique_ptr<std::string> body(static_cast<std::string*>(std::exchange(*state, nullptr)));
}

bool is_loopback(const addrinfo& place) {
  if (place.ai_family == AF_INET6)
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(place.ai_addr)->sin6_addr);
  return ntohl(reinterpret_cast<const sockaddr_in*>(place.ai_addr)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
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
  if (site_.control && !is_loopback(*place)) {
    throw InputError(
        "--listen", "",
        fmt::format("found {}, expected a loopback address with --control, since the token would "
                    "cross the network unencrypted; forward the port with ssh -L",
                    excerpt(address)));
  }
  const bool is_v6 = place->ai_family == AF_INET6;
  const std::string host = is_v6 ? "[" + address + "]" : address;
  daemon_.reset(MHD_start_daemon(MHD_USE_EPOLL | (is_v6 ? MHD_USE_IPv6 : 0), port, nullptr, nullptr,
                                 handle_request, &site_, MHD_OPTION_SOCK_ADDR, place->ai_addr,
                                 MHD_OPTION_CONNECTION_LIMIT, kMostConnections, MHD_OPTION_CONNECTION_TIMEOUT,
                                 kIdleSeconds, MHD_OPTION_NOTIFY_COMPLETED, free_body, nullptr,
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
