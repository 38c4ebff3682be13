# gpu/gpu.hpp is implemented by gpu/cuda, or else by gpu/without_cuda. AORTC_GPU_ENGINES names the one in this build.
aortc_library(gpu USES pipeline/engine)
aortc_library(gpu/without_cuda USES gpu)
aortc_library(gpu/plan USES gpu pipeline/product)
aortc_library(gpu/cuda/runtime ONLY_IF AORTC_HAS_CUDA USES gpu LINKS ${CMAKE_DL_LIBS})
aortc_library(gpu/cuda/common ONLY_IF AORTC_HAS_CUDA USES gpu/cuda/runtime gpu/plan)
aortc_library(gpu/cuda/graph ONLY_IF AORTC_HAS_CUDA USES gpu/cuda/common)
aortc_library(gpu/cuda/resident ONLY_IF AORTC_HAS_CUDA USES gpu/cuda/common)
aortc_library(gpu/cuda ONLY_IF AORTC_HAS_CUDA USES gpu/cuda/graph gpu/cuda/resident)

set(AORTC_GPU_ENGINES aortc_gpu_without_cuda)
if(AORTC_HAS_CUDA)
  set(AORTC_GPU_ENGINES aortc_gpu_cuda)
  foreach(target aortc_gpu_cuda_runtime aortc_gpu_cuda_common aortc_gpu_cuda_graph aortc_gpu_cuda_resident aortc_gpu_cuda)
    target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-lineinfo;-Xfatbin=-compress-all>)
    # An exact division branches to a slow path for some operands. Denormals count as 0, as they do on the CPU.
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--prec-div=false;--ftz=true>)
  endforeach()
  # cuBLAS is opened at run time, and a toolkit's folder is often unknown to the loader.
  find_library(CUBLAS_LIBRARY NAMES cublas libcublas.so.${CMAKE_CUDA_COMPILER_VERSION_MAJOR}
               HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} ${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT}/lib64)
  if(CUBLAS_LIBRARY)
    cmake_path(GET CUBLAS_LIBRARY PARENT_PATH cublas_folder)
    string(REGEX REPLACE "/stubs$" "" cublas_folder ${cublas_folder})
    target_link_options(aortc_gpu_cuda INTERFACE $<HOST_LINK:LINKER:-rpath,${cublas_folder}>)
  endif()
endif()
