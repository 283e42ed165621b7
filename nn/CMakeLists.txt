tare_module(nn USES core ops data)
