tare_module(core LINKS fmt::fmt OpenMP::OpenMP_CXX Threads::Threads nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
