foreach(name squares custom_operation explain)
  headrace_program(example_${name} ${name}.cc)
  target_link_libraries(example_${name} PRIVATE headrace::core)
  add_test(NAME example_${name} COMMAND example_${name})
endforeach()
set_tests_properties(example_squares PROPERTIES PASS_REGULAR_EXPRESSION "^0 1 4 9 \nresumed\n16 25 36 49 \n64 81 \n$")
set_tests_properties(example_explain PROPERTIES PASS_REGULAR_EXPRESSION "The limit is stage 2, map")
set_tests_properties(example_custom_operation PROPERTIES PASS_REGULAR_EXPRESSION "float32\\[4,3\\]")

if(HEADRACE_CUDA)
  headrace_program(example_own_stream own_stream.cc)
  target_link_libraries(example_own_stream PRIVATE headrace::headrace CUDA::cudart_static)
  add_test(NAME example_own_stream COMMAND example_own_stream)
  set_tests_properties(example_own_stream PROPERTIES SKIP_REGULAR_EXPRESSION "cannot use a GPU")
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_FOUND AND NOT HEADRACE_SANITIZE)
  headrace_program(example_mpi_train mpi_train.cc)
  target_link_libraries(example_mpi_train PRIVATE headrace::core MPI::MPI_CXX)
  add_test(NAME example_mpi_train COMMAND ${MPIEXEC_EXECUTABLE} -n 3 --oversubscribe --allow-run-as-root
    --mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo
    $<TARGET_FILE:example_mpi_train>)
  set_tests_properties(example_mpi_train PROPERTIES TIMEOUT 120
    PASS_REGULAR_EXPRESSION "epoch 2: 51 steps, 1003 samples\ny = 3.000 x . 2.000")
endif()
