// An HTTP server on libmicrohttpd, which answers on the caller's thread and never waits for a client. Anyone
// may GET. It takes a POST only if the site has `control`, and then only from its own page and with the
// token.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "tools/dashboard/host_names.hpp"
#include "tools/dashboard/token.hpp"

struct MHD_Daemon;

namespace aortc::dashboard {

struct Document {
  std::string type, body;
};

class WebServer {
 public:
  struct Control {
    Token token;
    // Like Site::document_at.
    std::function<std::optional<Document>(const std::string& path, const std::string& body)> post;
  };
  struct Site {
    HostNames names;
    // Gives nothing for a path that does not exist. What it throws becomes an error page.
    std::function<std::optional<Document>(const std::string& path)> document_at;
    std::optional<Control> control;
  };

  // Port 0 takes any free port. Throws InputError if `address` is not an IP address, or with `control`
  // no loopback address.
  WebServer(const std::string& address, uint16_t port, Site site);

  const std::string& url() const { return url_; }
  // Becomes readable when serve() has work.
  int wake_fd() const;
  // Serves the waiting requests, and returns the longest time that may pass before the next call.
  std::chrono::milliseconds serve();

 private:
  Site site_;
  std::string url_;
  std::unique_ptr<MHD_Daemon, void (*)(MHD_Daemon*)> daemon_;
};

}  // namespace aortc::dashboard
