tare_module(data USES core parallel ops io
  EXTRAS "cache|csv|statistics|formats/(json_lines|npy|tfrecord/[^f])|media/(audio|signature|image/[^p])|text/(embeddings|words)"
  LINKS Threads::Threads ZLIB::ZLIB PNG::PNG JPEG::JPEG PkgConfig::tare_zip PkgConfig::tare_audio tare_protozero
        GIF::GIF PkgConfig::tare_images PkgConfig::tare_unicode nlohmann_json::nlohmann_json)
