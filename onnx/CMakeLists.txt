tare_module(onnx USES core parallel ops compile io data nn LINKS tare_protozero)
