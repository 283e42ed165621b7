tare_module(data USES core parallel ops io
  EXTRAS cache csv statistics formats/json_lines formats/npy "formats/tfrecord/(arrange|decoder|message|sources|writer)"
         media/audio media/signature "media/image/(bmp|decode|geometry|gif|jpeg|labelled|normalize|resize|webp|write)"
         text/embeddings text/words
  LINKS Threads::Threads ZLIB::ZLIB PNG::PNG JPEG::JPEG PkgConfig::tare_zip PkgConfig::tare_audio tare_protozero
        GIF::GIF PkgConfig::tare_images PkgConfig::tare_unicode nlohmann_json::nlohmann_json)
