tare_module(core LINKS tare_dlpack fmt::fmt OpenMP::OpenMP_CXX Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(src/host/processor.cpp PROPERTIES COMPILE_OPTIONS -march=x86-64)
