// Stands in for ranks/mpi in a build without Open MPI.
#include "base/error.hpp"
#include "ranks/world/world.hpp"

namespace aortc::ranks {

std::unique_ptr<World> join_mpi() {
  throw InputError("mpirun", "",
                   "found several ranks, expected one: this aortc was built without Open MPI 4");
}

}  // namespace aortc::ranks
