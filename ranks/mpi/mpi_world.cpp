// The World on Open MPI, which is opened at run time so that a single process neither needs nor loads it.
#define OMPI_SKIP_MPICXX
#include <mpi.h>

#include <array>
#include <cstdlib>
#include <stdexcept>
#include <utility>

#include "base/error.hpp"
#include "base/shared_library.hpp"
#include "ranks/world/world.hpp"

namespace aortc::ranks {
namespace {

// Open MPI's components look for the library's symbols among the global ones.
struct Library : SharedLibrary {
  Library() : SharedLibrary("libmpi.so.40", RTLD_GLOBAL) {}

  AORTC_SYMBOL(MPI_Init_thread);
  AORTC_SYMBOL(MPI_Finalize);
  AORTC_SYMBOL(MPI_Comm_rank);
  AORTC_SYMBOL(MPI_Comm_size);
  AORTC_SYMBOL(MPI_Comm_set_errhandler);
  AORTC_SYMBOL(MPI_Get_processor_name);
  AORTC_SYMBOL(MPI_Allgather);
  AORTC_SYMBOL(MPI_Isend);
  AORTC_SYMBOL(MPI_Irecv);
  AORTC_SYMBOL(MPI_Test);
  AORTC_SYMBOL(MPI_Cancel);
  AORTC_SYMBOL(MPI_Wait);
  // The handles MPI_COMM_WORLD, MPI_BYTE and MPI_ERRORS_RETURN are the addresses of these.
  MPI_Comm everybody = find<ompi_communicator_t>("ompi_mpi_comm_world");
  MPI_Datatype byte = find<ompi_datatype_t>("ompi_mpi_byte");
  MPI_Errhandler errors_return = find<ompi_errhandler_t>("ompi_mpi_errors_return");
};

class MpiWorld final : public World {
 public:
  MpiWorld() {
    if (mpi_.error)
      throw std::runtime_error("several ranks need Open MPI's library: " + printable(*mpi_.error));
    // A part of up to 8,000 values then crosses shared memory in one message, with no answer awaited.
    setenv("OMPI_MCA_btl_vader_eager_limit", "32768", /*overwrite=*/0);
    // The slopes follow the part, and rank 0 would copy their first 32 KB while the command waits.
    setenv("OMPI_MCA_btl_vader_rndv_eager_limit", "1024", /*overwrite=*/0);
    int level = 0, rank = 0, size = 0, length = 0;
    mpi_.MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
    if (level != MPI_THREAD_MULTIPLE) throw std::runtime_error("this MPI cannot serve several threads");
    mpi_.MPI_Comm_rank(mpi_.everybody, &rank);
    mpi_.MPI_Comm_size(mpi_.everybody, &size);
    rank_ = static_cast<size_t>(rank);

    using Name = std::array<char, MPI_MAX_PROCESSOR_NAME>;
    Name own{};
    std::vector<Name> names(static_cast<size_t>(size));
    mpi_.MPI_Get_processor_name(own.data(), &length);
    mpi_.MPI_Allgather(own.data(), sizeof own, mpi_.byte, names.data(), sizeof own, mpi_.byte,
                       mpi_.everybody);
    for (const Name& name : names) hosts_.emplace_back(name.data());
    // By default an error would end rank 0 before it has made the mirror safe.
    mpi_.MPI_Comm_set_errhandler(mpi_.everybody, mpi_.errors_return);
  }
  ~MpiWorld() override { mpi_.MPI_Finalize(); }
  MpiWorld(const MpiWorld&) = delete;
  MpiWorld& operator=(const MpiWorld&) = delete;

  void send(Transfer& transfer, size_t to, Channel channel,
            std::span<const std::byte> bytes) noexcept override {
    MPI_Request request = nullptr;
    const int status =
        mpi_.MPI_Isend(bytes.data(), static_cast<int>(bytes.size()), mpi_.byte, static_cast<int>(to),
                       static_cast<int>(channel), mpi_.everybody, &request);
    transfer.request = status == MPI_SUCCESS ? request : failed();
  }

  void receive(Transfer& transfer, size_t from, Channel channel,
               std::span<std::byte> room) noexcept override {
    MPI_Request request = nullptr;
    const int status =
        mpi_.MPI_Irecv(room.data(), static_cast<int>(room.size()), mpi_.byte, static_cast<int>(from),
                       static_cast<int>(channel), mpi_.everybody, &request);
    transfer.request = status == MPI_SUCCESS ? request : failed();
  }

  bool poll(Transfer& transfer) noexcept override {
    if (!transfer.is_pending() || transfer.request == failed()) return !transfer.is_pending();
    auto* request = static_cast<MPI_Request>(transfer.request);
    int is_done = 0;
    if (mpi_.MPI_Test(&request, &is_done, MPI_STATUS_IGNORE) != MPI_SUCCESS) {
      transfer.request = failed();
    } else if (is_done != 0) {
      transfer.request = nullptr;
    }
    return !transfer.is_pending();
  }

  void cancel(Transfer& transfer) noexcept override {
    auto* request = static_cast<MPI_Request>(std::exchange(transfer.request, nullptr));
    if (request == nullptr || request == failed()) return;
    mpi_.MPI_Cancel(&request);
    mpi_.MPI_Wait(&request, MPI_STATUS_IGNORE);
  }

 private:
  // An address that no request has.
  void* failed() noexcept { return this; }

  const Library mpi_;
};

}  // namespace

std::unique_ptr<World> join_mpi() { return std::make_unique<MpiWorld>(); }

}  // namespace aortc::ranks
