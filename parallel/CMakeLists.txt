tare_module(parallel USES core LINKS nlohmann_json::nlohmann_json)
