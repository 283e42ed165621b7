tare_module(nn USES core parallel ops compile io data
  EXTRAS layers/kv_cache layers/rotary inference/features inference/search logs/runs scoring/detection weights/adapters
  LINKS nlohmann_json::nlohmann_json ZLIB::ZLIB tare_protozero
  OPTIONS ${tare_light_optimisation})
