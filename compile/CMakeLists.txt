tare_module(compile USES core parallel ops)
