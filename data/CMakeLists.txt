tare_module(data USES core ops LINKS ZLIB::ZLIB)
