# A library of its own, which libtare loads only to talk to a server. Nothing else links libcurl or libcrypto.
add_library(tare_hub MODULE curl_session.cpp entry.cpp openssl_hasher.cpp)
target_link_libraries(tare_hub PRIVATE tare_models_headers PkgConfig::tare_transfer)
set_target_properties(tare_hub PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
tare_back_end(tare_hub)
