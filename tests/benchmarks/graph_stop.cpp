// How long a persistent graph or the resident kernel takes to stop, after a silence that it must survive.
// Usage: graph_stop [SILENCE_S]
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "base/clock.hpp"
#include "bench/workload.hpp"
#include "gpu/gpu.hpp"

namespace aortc {
namespace {

bool measure(const char* name, std::unique_ptr<Engine> engine, double silence_s) {
  std::this_thread::sleep_for(std::chrono::duration<double>(silence_s));
  const int64_t deadline_ns = steady_ns() + kSecondNs;
  const bool answered = engine->finish(deadline_ns) && engine->collect(deadline_ns);

  const int64_t asked_ns = steady_ns();
  engine.reset();
  std::printf("%-8s  %s after %g s of silence; stopped and freed in %.1f ms\n", name,
              answered ? "answered" : "DID NOT ANSWER", silence_s,
              static_cast<double>(steady_ns() - asked_ns) / 1e6);
  return answered;
}

}  // namespace
}  // namespace aortc

int main(int argc, char** argv) {
  using namespace aortc;
  if (const auto why = graph_obstacle({})) {
    std::fprintf(stderr, "%s\n", why->c_str());
    return 1;
  }
  const bench::Shape& shape = bench::shape_named("elt");
  Settings settings = bench::settings_for(shape);
  bench::Workload(shape, 1).add_to(settings);
  const Parameters parameters = compile(settings);
  const double silence_s = argc > 1 ? std::strtod(argv[1], nullptr) : 1;
  const bool answered =
      measure("while", make_graph_engine(parameters, {.launch = Launch::while_node}), silence_s) &&
      measure("tail", make_graph_engine(parameters, {.launch = Launch::tail}), silence_s) &&
      measure("resident", make_resident_engine(parameters, {}), silence_s);
  return answered ? 0 : 1;
}
