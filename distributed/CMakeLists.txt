tare_module(distributed USES core ops data nn LINKS Threads::Threads ${CMAKE_DL_LIBS})

# A library of its own, which libtare loads only in a job of several processes.
set(MPI_CXX_SKIP_MPICXX ON)
if(TARE_MPI)
  find_package(MPI COMPONENTS CXX)
endif()
if(NOT MPI_CXX_FOUND)
  message(STATUS "Tare: building without the MPI back end (TARE_MPI is off, or MPI was not found)")
  return()
endif()
add_library(tare_mpi MODULE mpi/transport.cpp mpi/waiting.cpp)
target_link_libraries(tare_mpi PRIVATE tare_core_headers MPI::MPI_CXX "$<LINK_ONLY:tare>")
add_dependencies(back_ends tare_mpi)
