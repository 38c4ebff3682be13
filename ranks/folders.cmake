# ranks/world is implemented by ranks/mpi, or else by ranks/without_mpi.
aortc_library(ranks/world USES base)
aortc_library(ranks/without_mpi USES ranks/world)
aortc_library(ranks/mpi ONLY_IF mpi_FOUND USES ranks/world LINKS ${CMAKE_DL_LIBS})
set(AORTC_WORLD aortc_ranks_without_mpi)
if(mpi_FOUND)
  # The library is opened at run time, so only its header is needed.
  target_include_directories(aortc_ranks_mpi SYSTEM PRIVATE ${mpi_INCLUDE_DIRS})
  set(AORTC_WORLD aortc_ranks_mpi)
endif()
aortc_library(ranks/plan USES pipeline/parameters)
aortc_library(ranks/exchange USES ranks/world ranks/plan pipeline/engine pipeline/product client LINKS ${AORTC_WORLD})
