// Looks up an endpoint's names on a thread of its own, since a name server may take seconds and the loop
// thread must not wait.
#pragma once

#include <atomic>
#include <memory>
#include <thread>

#include "transport/direct/address.hpp"

namespace aortc::direct {

// One thread asks and takes the answers, and neither call allocates, locks or waits.
class RouteLookup {
 public:
  // Throws InputError.
  explicit RouteLookup(const Endpoint& endpoint);
  ~RouteLookup();
  RouteLookup(const RouteLookup&) = delete;
  RouteLookup& operator=(const RouteLookup&) = delete;

  // Does nothing until the last answer has been taken.
  void ask() noexcept;
  // The descriptor is readable while an answer waits.
  const Descriptor& answered() const noexcept { return shared_->answered; }
  // Returns null if there is none. The answer is valid until the next ask().
  const RouteSearch* take_answer() noexcept;

 private:
  enum class State { idle, asked, answered, abandoned };

  // The thread owns a share, because it may outlive this object.
  struct Shared {
    std::string address;
    Descriptor asked, answered;
    // The thread owns `answer` while this is `asked`, and the stores that enter and leave that state hand it
    // over.
    std::atomic<State> state = State::idle;
    RouteSearch answer;
  };

  static void serve(Shared& shared);

  const std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  std::thread thread_;
};

}  // namespace aortc::direct
