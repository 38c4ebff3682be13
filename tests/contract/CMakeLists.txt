file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(contract_test ${sources})
aortc_compile_by_folder(contract_test)
target_link_libraries(contract_test PRIVATE ${AORTC_GPU_ENGINES} aortc_pipeline_cpu aortc_pipeline_command aortc_ranks_exchange
                      aortc_test_main)
target_compile_options(contract_test PRIVATE -Og) # quick to build, and the reference still runs well
add_dependencies(unit_tests contract_test)

# The large shapes take minutes under TSan, and use the threads as the small ones do.
if(AORTC_SANITIZE STREQUAL thread)
  set(cases "[small],[threads]")
endif()
foreach(engine cpu resident graph.while graph.tail graph.host graph.stream partition)
  add_test(NAME contract.${engine} COMMAND contract_test ${cases})
  set_tests_properties(contract.${engine} PROPERTIES ENVIRONMENT AORTC_ENGINE=${engine} TIMEOUT 600)
  if(NOT engine STREQUAL cpu)
    # Persistent kernels of two processes would take turns on the GPU.
    set_tests_properties(contract.${engine} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77 RESOURCE_LOCK gpu)
  endif()
endforeach()

# The sanitizers would report on MPI's own threads and allocations.
find_program(MPIRUN mpirun)
if(mpi_FOUND AND MPIRUN AND NOT AORTC_SANITIZE)
  foreach(split sensors rows)
    foreach(ranks 2 3)
      add_test(NAME contract.${split}.${ranks}
               COMMAND ${MPIRUN} --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader
                       --mca oob_tcp_if_include lo -n ${ranks} $<TARGET_FILE:contract_test>)
      set_tests_properties(contract.${split}.${ranks} PROPERTIES ENVIRONMENT AORTC_SPLIT=${split} TIMEOUT 600)
    endforeach()
  endforeach()
endif()
