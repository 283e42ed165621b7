tare_module(nn USES core parallel ops compile io data LINKS nlohmann_json::nlohmann_json ZLIB::ZLIB tare_protozero)
