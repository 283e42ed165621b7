tare_module(nn USES core ops data LINKS nlohmann_json::nlohmann_json ZLIB::ZLIB tare_protozero)
