# It USES no module, and sees only what a user's program does.
tare_module(models LINKS fmt::fmt nlohmann_json::nlohmann_json PkgConfig::tare_unicode PkgConfig::tare_pcre2)
foreach(module core ops compile data nn)
  target_include_directories(tare_models PRIVATE ${PROJECT_SOURCE_DIR}/${module}/include)
endforeach()
