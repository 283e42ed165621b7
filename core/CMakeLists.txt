tare_module(core LINKS fmt::fmt OpenMP::OpenMP_CXX Threads::Threads nlohmann_json::nlohmann_json PkgConfig::tare_isal
  ${CMAKE_DL_LIBS})
set_source_files_properties(src/runtime/processor.cpp PROPERTIES COMPILE_OPTIONS -march=x86-64)
