tare_module(io USES core parallel LINKS nlohmann_json::nlohmann_json PkgConfig::tare_isal)
