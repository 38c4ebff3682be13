#pragma once

#include "bench/tune/expected_product.hpp"
#include "bench/tune/subject.hpp"

namespace aortc::tune {

// Says whether an engine's outputs for a sample are right: see "What is right" in docs/tuning.md.
class Judge {
 public:
  // Throws InputError for frames so dark that any product would pass.
  explicit Judge(const Subject& subject);

  // The first wrong value, in the order of the stages.
  std::optional<std::string> fault_in(size_t sample, const EngineBuffers& buffers) const;

 private:
  struct Answer {
    std::vector<double> slopes, slope_tolerances;
    ExpectedProduct products, mapped;
  };

  const Subject& subject_;
  std::vector<Answer> answers_;  // one for each sample
};

}  // namespace aortc::tune
