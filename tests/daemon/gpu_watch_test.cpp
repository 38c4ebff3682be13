#include "daemon/host/gpu_watch.hpp"

#include <unistd.h>

#include <future>
#include <nlohmann/json.hpp>

#include "tests/support/catch.hpp"

namespace aortc {
namespace {

// The status once the watch has seen each of these lists.
nlohmann::json status_after(const std::vector<std::vector<int>>& lists) {
  const auto report = std::make_unique<LoopReport>();
  Publisher publisher(*report, {}, nullptr);
  std::promise<void> seen;
  size_t looks = 0;
  const GpuWatch watch(
      [&] {
        if (looks == lists.size()) seen.set_value();
        return lists[std::min(looks++, lists.size() - 1)];
      },
      publisher, std::chrono::milliseconds(1));
  seen.get_future().wait();
  return publisher.status_with_events();
}

std::vector<std::string> kinds_in(const nlohmann::json& status) {
  std::vector<std::string> kinds;
  for (const auto& event : status.at("events")) kinds.push_back(event.at("kind"));
  return kinds;
}

}  // namespace

TEST_CASE("each newcomer to the GPU is told of once, and so is the last one's leaving") {
  const int self = getpid(), other = getppid(), third = 1 << 30;
  const auto status =
      status_after({{self}, {other, self}, {self, other}, {self, third, other}, {self, third}, {self}});
  CHECK(kinds_in(status) == std::vector<std::string>{"gpu_shared", "gpu_shared", "gpu_alone"});
  const std::string message = status.at("events")[0].at("message");
  CHECK(message.find(": " + std::to_string(other) + " (") != std::string::npos);
  CHECK(status.at("gpu_neighbours") == 0);
}

TEST_CASE("a watch that ends leaves no neighbours in the status") {
  const auto report = std::make_unique<LoopReport>();
  Publisher publisher(*report, {}, nullptr);
  const auto neighbours = [&] { return publisher.status_with_events().at("gpu_neighbours"); };
  {
    const GpuWatch watch(
        [] {
          return std::vector{getpid(), getppid()};
        },
        publisher, std::chrono::milliseconds(1));
    while (neighbours() != 1) std::this_thread::yield();
  }
  CHECK(neighbours() != 1);
}

TEST_CASE("in a container, where the ids are another namespace's, the processes are counted") {
  CHECK(kinds_in(status_after({{1 << 30}})).empty());
  const auto status = status_after({{0, 0, 1 << 30}});
  CHECK(kinds_in(status) == std::vector<std::string>{"gpu_shared"});
  CHECK(status.at("gpu_neighbours") == 2);
}

}  // namespace aortc
