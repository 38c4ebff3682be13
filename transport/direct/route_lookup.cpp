#include "transport/direct/route_lookup.hpp"

#include <spdlog/fmt/fmt.h>
#include <sys/eventfd.h>

#include <csignal>
#include <cstring>

namespace aortc::direct {

RouteLookup::RouteLookup(const Endpoint& endpoint) {
  shared_->address = endpoint.address;
  shared_->asked = Descriptor(eventfd(0, EFD_CLOEXEC));
  shared_->answered = Descriptor(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!shared_->asked || !shared_->answered)
    endpoint.fail(fmt::format("cannot look up {}: {}", endpoint.address, std::strerror(errno)));
  thread_ = std::thread([shared = shared_] { serve(*shared); });
  pthread_setname_np(thread_.native_handle(), "aortc-lookup");
}

// A look-up cannot be interrupted, and a silent name server must not hold up the exit.
RouteLookup::~RouteLookup() {
  const bool busy = shared_->state.exchange(State::abandoned) == State::asked;
  eventfd_write(shared_->asked.get(), 1);
  busy ? thread_.detach() : thread_.join();
}

void RouteLookup::ask() noexcept {
  if (State idle = State::idle; shared_->state.compare_exchange_strong(idle, State::asked))
    eventfd_write(shared_->asked.get(), 1);
}

const RouteSearch* RouteLookup::take_answer() noexcept {
  if (eventfd_t answers = 0; eventfd_read(shared_->answered.get(), &answers) != 0) return nullptr;
  return shared_->state.exchange(State::idle) == State::answered ? &shared_->answer : nullptr;
}

void RouteLookup::serve(Shared& shared) {
  // Signals are for the threads of the program that opened the link.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  while (shared.state != State::abandoned) {
    if (eventfd_t asks = 0; eventfd_read(shared.asked.get(), &asks) != 0 || shared.state != State::asked)
      continue;
    shared.answer = find_route(shared.address);
    if (State asked = State::asked; shared.state.compare_exchange_strong(asked, State::answered))
      eventfd_write(shared.answered.get(), 1);
  }
}

}  // namespace aortc::direct
