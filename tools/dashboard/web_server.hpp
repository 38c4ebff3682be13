// A read-only HTTP server on libmicrohttpd. It answers GET and HEAD on the caller's thread, and never waits
// for a client.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "tools/dashboard/host_names.hpp"

struct MHD_Daemon;

namespace aortc::dashboard {

struct Document {
  std::string type, body;
};

class WebServer {
 public:
  struct Site {
    HostNames names;
    // Gives nothing for a path that does not exist. What it throws becomes an error page.
    std::function<std::optional<Document>(const std::string& path)> document_at;
  };

  // Port 0 takes any free port. Throws InputError if `address` is not an IP address.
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
