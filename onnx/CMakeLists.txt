tare_module(onnx USES core parallel ops compile io data nn LINKS tare_protozero OPTIONS ${tare_light_optimisation})
