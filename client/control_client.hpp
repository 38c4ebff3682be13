// Sends requests to the daemon's control socket and waits for the replies.
#pragma once

#include "client/connection.hpp"
#include "client/protocol.hpp"

namespace aortc {

struct Reply {
  nlohmann::json json;
  std::vector<WireArray> arrays;
};

// Keeps one connection open for many requests.
class ControlClient {
 public:
  // Throws if no daemon answers in time.
  ControlClient(const ClientArguments& arguments, double timeout_s);

  // Like ask_daemon(), but leaves the request's id as it is.
  Reply ask(const Outgoing& request);

 private:
  Connection connection_;
  const double timeout_s_;
};

// Sends one request, with an id of its own, and waits for as long as the daemon stays connected or until
// `timeout_s`. A refusal is a reply like any other; having no reply throws.
Reply ask_daemon(const ClientArguments& arguments, Outgoing request, double timeout_s);

// Throws InputError if the request was at fault, and std::runtime_error for any other refusal.
void throw_if_refused(const Reply& reply);

// Extracts the settings from the reply to a `save` request that named no folder.
Settings saved_settings(const Reply& reply);

}  // namespace aortc
