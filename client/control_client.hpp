#pragma once

#include "client/connection.hpp"
#include "client/protocol.hpp"

namespace aortc {

struct Reply {
  nlohmann::json json;
  std::vector<WireArray> arrays;
};

// For many requests over one connection.
class ControlClient {
 public:
  // Throws if no daemon answers in time.
  ControlClient(const ClientArguments& arguments, double timeout_s);

  // As ask_daemon, but with whatever id the request has.
  Reply ask(const Outgoing& request);

 private:
  Connection connection_;
  const double timeout_s_;
};

// Sends one request, with an id of its own, and waits for as long as the daemon stays connected or until
// `timeout_s`. A refusal is a reply like any other; having no reply throws.
Reply ask_daemon(const ClientArguments& arguments, Outgoing request, double timeout_s);

// InputError where the request was at fault, and std::runtime_error otherwise.
void throw_if_refused(const Reply& reply);

// From the reply to a `save` without a folder.
Settings saved_settings(const Reply& reply);

}  // namespace aortc
