// The tables that only the resident engine has: the matrix's scales, its products with the references, and a
// record for each box with all that the kernel needs to measure it.
#pragma once

#include <span>
#include <vector>

#include "gpu/plan/plan.hpp"
#include "gpu/plan/table_bank.hpp"

namespace aortc::resident {

// Writes only the tables that differ from what one bank holds.
class RecordBank {
 public:
  // `scales` are those of the bank of matrices that these tables will be used with.
  void update(const Plan& plan, const Parameters& parameters, std::span<const float> scales,
              std::vector<Array> reference_products, const WriteTable& write);

 private:
  SharedList<SensorParameters> sensors_;
  std::vector<float> scales_;
  std::vector<Array> reference_products_;
};

}  // namespace aortc::resident
